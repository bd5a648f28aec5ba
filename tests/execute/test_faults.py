import sys

import psutil
import pytest

PRELUDE = """
import ctypes, os, pathlib, signal, subprocess, sys, time
import numpy as np
from toys import Least

def leave_children():
    for detached in (False, True):
        child = subprocess.Popen(["sleep", "600"], start_new_session=detached)
        with open("pids", "a") as file:
            print(child.pid, os.getpid(), os.getppid(), file=file)

def hang_holding_the_interpreter():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ctypes.PyDLL(None).sleep(600)
"""

FAULTS = {
    "Raises": ("fit", "raise ValueError('no good')", "error", "ValueError: no good"),
    "Exits": ("fit", "sys.exit(3)", "error", "sys.exit(3)"),
    "Vanishes": ("fit", "os._exit(0)", "crashed", "exited with status 0"),
    "Segfaults": ("fit", "ctypes.string_at(0)", "crashed", "SIGSEGV"),
    "KillsItsGroup": ("fit", "os.killpg(0, 9)", "crashed", "SIGKILL"),
    "Hangs": ("fit", "leave_children(); hang_holding_the_interpreter()", "timeout", "after 2 s"),
    "HangsLater": ("predict", "time.sleep(600)", "timeout", "after 2 s"),
    "Eats": ("fit", "[np.ones(10**6) for _ in range(500)]; time.sleep(9)", "memory", "100 MB"),
    "FeedsAChild": (
        "fit",
        "os.wait() if os.fork() else (np.ones(4 * 10**7), time.sleep(9))",
        "memory",
        "100 MB",
    ),
    "Floods": ("fit", "while True: print('x' * 10000)", "timeout", "after 2 s"),
    "ReadsInput": ("fit", "input()", "error", "EOFError"),
    "Overwrites": ("fit", "super().fit(X, y); X[:] = 0; y[:] = 0", "error", "overwrote"),
    "OverwritesLater": ("predict", "X[:] = 0; return X[:, 0]", "error", "overwrote"),
    "GivesNaN": ("predict", "return X[:, 0] * np.nan", "error", "NaN"),
    "GivesAMatrix": ("predict", "return X", "error", "shape (40, 3)"),
    "GivesNegative": (
        "predict",
        "return (X[:, 0], X[:, 0] * 0 - 1) if return_std else X[:, 0]",
        "error",
        "negative",
    ),
    "LeavesChildren": ("fit", "leave_children(); print('hello'); super().fit(X, y)", "ok", ""),
    "Wanders": ("fit", "os.chdir('/'); super().fit(X, y)", "ok", ""),
}
ARGUMENTS = {"fit": "X, y", "predict": "X, return_std=False"}


def plugin(name, method, body):
    return f"class {name}(Least):\n    def {method}(self, {ARGUMENTS[method]}):\n        {body}\n"


def survivors(project):
    alive = []
    for pid in map(int, (project.folder / "pids").read_text().split()):
        try:
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return alive


def test_each_fault_costs_its_own_cell_only(project):
    project.write("bad.py", PRELUDE + "".join(plugin(n, *f[:2]) for n, f in FAULTS.items()))
    entrants = []
    for name in FAULTS:
        entrants += [f"./bad.py:{name}", {"use": "./toys.py:Least", "label": f"after {name}"}]
    limits = {"seconds": 2, "memory_mb": 100}
    run = project.run(*entrants, metrics=["rmse", "nlpd"], limits=limits)
    results = run.results.set_index("regressor")
    for name, (_, _, status, phrase) in FAULTS.items():
        assert (name, results["status"][name]) == (name, status)
        assert phrase in results["reason"][name]
    assert set(run.results["status"][1::2]) == {"ok"}
    assert run.results["rmse"][1::2].nunique() == 1
    log = {name: run.log(cell) for name, cell in results["cell"].items()}
    assert "raise ValueError('no good')" in log["Raises"]
    assert "bad.py" in log["Segfaults"]
    assert "hello" in log["LeavesChildren"]
    assert 1000 < len(log["Floods"]) < 20_000
    assert not any(log[f"after {name}"] for name in FAULTS)
    assert survivors(project) == []


@pytest.mark.parametrize(
    ("body", "status"),
    [("hang_holding_the_interpreter()", "timeout"), ("ctypes.string_at(0)", "crashed")],
)
def test_faults_on_import(project, body, status):
    project.write("bad.py", PRELUDE + body)
    results = project.run("./bad.py:X", "./toys.py:Least", limits={"setup_seconds": 5}).results
    assert list(results["status"]) == [status, "ok"]
    assert "importing X" in results["reason"][0]


def test_nothing_outlives_a_killed_supervisor(project):
    project.write("bad.py", PRELUDE + plugin("Hangs", *FAULTS["Hangs"][:2]))
    supervisor = project.start("run", project.suite("./bad.py:Hangs"))
    pids = project.folder / "pids"
    project.wait_for(lambda: pids.exists() and len(pids.read_text().split()) == 6)
    assert len(survivors(project)) == 6
    ours = {supervisor.pid, *survivors(project)}
    assert not ours & {connection.pid for connection in psutil.net_connections("inet")}
    supervisor.kill()
    supervisor.communicate()
    project.wait_for(lambda: not survivors(project), seconds=10)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_is_a_new_program_and_not_a_bare_fork(project):
    flags = "int(open('/proc/self/stat').read().rpartition(')')[2].split()[6])"
    project.write(
        "spy.py", PRELUDE + plugin("Spy", "fit", f"self.n_iter_ = {flags}; super().fit(X, y)")
    )
    forked_without_exec = 0x40  # the kernel's PF_FORKNOEXEC
    assert not int(project.run("./spy.py:Spy").results["n_iter"][0]) & forked_without_exec


def test_a_limit_skips_the_larger_sizes_of_that_regressor(project):
    project.write(
        "bad.py",
        PRELUDE + plugin("Steep", "fit", "time.sleep(9 * (len(y) > 60)); super().fit(X, y)"),
    )
    dataset = {"use": "./toys.py:plane", "sweep": {"n": [400, 50, 100], "m": [4]}}
    for _ in ("measured", "cached"):
        results = project.run(
            "./bad.py:Steep", "./toys.py:Least", datasets=[dataset], limits={"seconds": 1}
        ).results
        steep = results[results["regressor"] == "Steep"]
        assert list(steep["point"]) == ["n=50", "m=4", "n=100", "n=400"]
        assert list(steep["status"]) == ["ok", "ok", "timeout", "skipped"]
        assert set(results.loc[results["regressor"] == "Least", "status"]) == {"ok"}


def test_timed_cells_run_alone_whatever_jobs_says(project):
    body = (
        "start = time.time(); time.sleep(0.05); super().fit(X, y); "
        "print(len(y), start, time.time(), file=open('spans', 'a'))"
    )
    project.write("spy.py", PRELUDE + plugin("Spy", "fit", body))
    plane = {"use": "./toys.py:plane"}
    datasets = [{**plane, "label": "timed", "sweep": {"n": [71, 72]}}, plane]
    project.run("./spy.py:Spy", datasets=datasets, repeats=3, options={"jobs": 2})
    spans = [
        list(map(float, line.split()))
        for line in (project.folder / "spans").read_text().splitlines()
    ]
    timed = [span for span in spans if span[0] > 70]
    assert len(timed) > 6
    for _, start, end in timed:
        assert sum(other[1] < end and start < other[2] for other in spans) == 1


def test_a_leak_cannot_pile_up_from_cell_to_cell(project):
    body = "KEPT.append(np.ones(5 * 10**6)); self.n_iter_ = len(KEPT); super().fit(X, y)"
    project.write("bad.py", PRELUDE + "KEPT = []\n" + plugin("Leaks", "fit", body))
    results = project.run("./bad.py:Leaks", repeats=12, limits={"memory_mb": 100}).results
    assert set(results["status"]) == {"ok"}
    assert results["n_iter"].max() <= 5


def test_code_that_changes_during_a_run_is_not_stored_as_the_old(project):
    project.write("helper.py", "")
    edit = plugin("Edits", "fit", "open('helper.py', 'w').write('x = 1'); super().fit(X, y)")
    project.write("editor.py", PRELUDE + edit)
    project.write("late.py", PRELUDE + plugin("Late", "fit", "import helper; super().fit(X, y)"))
    results = project.run("./editor.py:Edits", "./late.py:Late").results
    assert list(results["status"]) == ["ok", "error"]
    assert "has changed since" in results["reason"][1]


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_global_settings_do_not_reach_the_next_regressor(project):
    project.write(
        "state.py",
        """
        import numpy as np, threadpoolctl
        from toys import Least
        class Greedy(Least):
            def fit(self, X, y):
                threadpoolctl.threadpool_limits(2)
                np.seterr(all="raise")
                super().fit(X, y)
        class Innocent(Least):
            def fit(self, X, y):
                np.exp(-1e9)
                self.n_iter_ = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
                super().fit(X, y)
        """,
    )
    results = project.run("./state.py:Greedy", "./state.py:Innocent", repeats=2).results
    assert list(results["status"]) == ["error", "ok"] * 2
    assert "2 threads" in results["reason"][0]
    assert list(results["n_iter"][1::2]) == [1, 1]
