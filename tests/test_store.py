import json
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.execute.process import Worker

LEAST = "./toys.py:Least"
MODEL = """
import numpy as np, vendored
class Model:
    def fit(self, X, y):
        import helper
        self.level = helper.LEVEL
    def predict(self, X): return np.full(len(X), self.level)
"""
SLOW = """
import time
from toys import Least
class Slow(Least):
    def fit(self, X, y):
        time.sleep(0.02)
        super().fit(X, y)
"""


def measured(run):
    return list(run.results.loc[~run.results["cached"], "regressor"])


def saved_keys(project):
    if not (store := project.folder / "results/store.sqlite").exists():
        return []
    with closing(sqlite3.connect(store)) as database:
        if not database.execute("SELECT * FROM sqlite_master").fetchall():
            return []
        return [key for (key,) in database.execute("SELECT key FROM cells ORDER BY id")]


def test_exactly_the_affected_cells_run_again(project):
    project.write("model.py", MODEL)
    project.write("helper.py", "LEVEL = 1.0")
    project.install("vendored", vendored="")
    both = ("./model.py:Model", LEAST)
    first = project.run(*both)
    assert measured(first) == ["Model", "Least"]
    assert measured(project.run(*both[::-1])) == []
    assert measured(project.run({"use": LEAST, "label": "renamed"})) == []
    assert measured(project.run(both[0], {"use": LEAST, "params": {"penalty": 1}})) == ["Least"]

    project.write("helper.py", "LEVEL = 9.0")
    edited = project.run(*both)
    assert measured(edited) == ["Model"]
    assert edited.results["rmse"][0] > first.results["rmse"][0] + 5

    project.write("model.py", MODEL)  # saved again, unchanged
    assert measured(project.run(*both)) == []
    shutil.rmtree(project.folder / "site/vendored-1.0.dist-info")
    project.install("vendored", version="2.0", vendored="")
    assert measured(project.run(*both)) == ["Model"]
    assert measured(project.run(*both, repeats=2)) == ["Model", "Least"]
    assert measured(project.run(*both, limits={"threads": 2})) == ["Model", "Least"]


def test_other_hardware_measures_for_itself(project, monkeypatch):
    project.run()
    monkeypatch.setattr("bench.support.machine.hardware", lambda: "another computer")
    assert measured(project.run()) == ["Least"]


def test_a_table_counts_by_its_content(project):
    rows = "".join(f"{i},{i * i % 7},{i % 5}\n" for i in range(30))

    def run(name, text):
        project.write(name, "a,b,y\n" + text)
        return project.run(datasets=[{"use": "file", "params": {"path": name, "target": "y"}}])

    assert measured(run("one.csv", rows)) == ["Least"]
    assert measured(run("moved.csv", rows)) == []
    assert measured(run("one.csv", rows.replace("29,1,4", "29,1,3"))) == ["Least"]


def test_a_cached_run_starts_no_worker(project, monkeypatch):
    first = project.run(datasets=[{"use": "diabetes"}, {"use": "sine"}])
    monkeypatch.setattr(Worker, "ask", lambda *arguments: pytest.fail(f"asked {arguments}"))
    second = project.run(datasets=[{"use": "diabetes"}, {"use": "sine"}])
    assert second.results["cached"].all()
    assert list(second.results["fit_seconds"]) == list(first.results["fit_seconds"])


def test_which_failures_are_tried_again(project):
    project.write(
        "bad.py",
        """
        import os, time, numpy as np
        from toys import Least
        class Raises(Least):
            def fit(self, X, y): raise ValueError
        class Dies(Least):
            def fit(self, X, y): os._exit(1)
        class Hangs(Least):
            def fit(self, X, y): time.sleep(60)
        class Grows(Least):
            def fit(self, X, y): np.ones(10**7)
        """,
    )
    bad = [f"./bad.py:{name}" for name in ("Raises", "Dies", "Hangs", "Grows")]
    project.run(*bad, limits={"seconds": 1, "memory_mb": 30})
    same = project.run(*bad, limits={"seconds": 1, "memory_mb": 20})
    assert list(same.results["status"]) == ["error", "crashed", "timeout", "memory"]
    assert measured(same) == ["Raises", "Dies"]
    higher = project.run(*bad[2:], limits={"seconds": 1.1, "memory_mb": 40})
    assert measured(higher) == ["Hangs", "Grows"]


def test_a_finished_cell_does_not_pass_a_limit_that_it_would_break(project):
    project.write("slow.py", SLOW.replace("0.02", "0.6"))
    assert not project.run("./slow.py:Slow").failed
    assert project.run("./slow.py:Slow", limits={"seconds": 0.2}).results["status"][0] == "timeout"


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE diary (day)")


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (newer, "newer ard-bench"),
        (foreign, "not an ard-bench store"),
        (lambda path: path.write_text("my notes " * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
    ],
    ids=["newer", "foreign", "text", "cut short"],
)
def test_an_unusable_store_is_refused_and_left_alone(project, spoil, phrase):
    project.run()
    spoil(store := project.folder / "results/store.sqlite")
    before = store.read_bytes()
    with pytest.raises(bench.InputError, match=phrase):
        project.run()
    assert store.read_bytes() == before


def test_two_runs_share_a_new_store(project):
    project.write("slow.py", SLOW)
    suite = project.suite("./slow.py:Slow", repeats=30)
    runs = [project.start("run", suite, "--no-report", "--out", out) for out in "ab"]
    assert [run.communicate()[1] for run in runs] == ["", ""]
    first, second = (bench.load(out).results["rmse"] for out in "ab")
    assert len(first) == 30
    assert list(first) == list(second)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_writes_partial_tables_and_resumes(project, interruption):
    project.write("slow.py", SLOW)
    words = ("run", project.suite("./slow.py:Slow", repeats=100), "--no-report", "--out", "out")
    process = project.start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    project.wait_for(lambda: len(saved_keys(project)) >= 3)
    process.send_signal(interruption)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    partial = bench.load("out")
    assert partial.info.finished is None
    assert 3 <= len(partial.results) < 100
    assert set(partial.results["status"]) == {"ok"}
    assert project.cli(*words).returncode == 0
    assert bench.load("out").results["cached"].sum() == len(partial.results)


@pytest.mark.slow
def test_twenty_kills_lose_nothing_and_count_nothing_twice(project):
    project.write("slow.py", SLOW)
    suite, moments = project.suite("./slow.py:Slow", repeats=250), random.Random(0)
    words, kept = ("run", suite, "--no-report", "--out", "out", "--fresh"), []
    for kill in range(20):
        process = project.start(*words)
        if kill % 2:  # among the cells; the others fall anywhere in start-up
            project.wait_for(lambda before=kept: saved_keys(project) != before)
        time.sleep(moments.uniform(0, 0.1 if kill % 2 else 0.8))
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        assert saved_keys(project)[: len(kept)] == kept
        kept = saved_keys(project)
    assert project.cli(*words).returncode == 0
    results = bench.load("out").results
    assert results["cached"].sum() == len(kept) >= 10
    assert len(saved_keys(project)) == len(set(saved_keys(project))) == 250
    undisturbed = project.run(LEAST, repeats=250, options={"store": "other.sqlite"}).results
    pd.testing.assert_series_equal(results["rmse"], undisturbed["rmse"], check_exact=True)


def test_a_full_disk_keeps_the_finished_cells(project):
    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    words = ("run", project.suite(repeats=200), "--no-report", "--out", "out")
    full = project.cli(*words, preexec_fn=cap_files)
    assert full.returncode == 1
    assert "the same command resumes" in full.stderr
    assert "Traceback" not in full.stderr
    kept = len(saved_keys(project))
    assert 0 < kept < 200
    assert project.cli(*words).returncode == 0
    assert bench.load("out").results["cached"].sum() == kept


def test_out_never_overwrites(project):
    project.run(options={"out": "done"})
    project.write("mine/results.csv", "my own")
    for out, phrase in (("done", "finished run"), ("mine", "other files"), ("toys.py", "a file")):
        with pytest.raises(bench.InputError, match=phrase):
            project.run(options={"out": out})
    assert (project.folder / "mine/results.csv").read_text() == "my own"

    info = json.loads((project.folder / "done/run.json").read_text())
    project.write("done/run.json", json.dumps({**info, "finished": None}))
    with pytest.raises(bench.InputError, match="another suite"):
        project.run(repeats=2, options={"out": "done"})
    for text, phrase in ((json.dumps({**info, "format": 3}), "newer"), ("{", "damaged")):
        project.write("done/run.json", text)
        with pytest.raises(bench.InputError, match=phrase):
            bench.load("done")
        with pytest.raises(bench.InputError, match=phrase):
            project.run(options={"out": "done"})
        assert (project.folder / "done/run.json").read_text() == text


READS = """
import numpy as np
from toys import plane

def sized(path):
    return plane(m=int(open(path).read()))

class Reads:
    def __init__(self, files): self.files = files
    def fit(self, X, y):
        try:
            from local_settings import EXTRA
        except ImportError:
            EXTRA = 0
        self.level = float(open(self.files[0]).read()) + EXTRA
    def predict(self, X): return np.full(len(X), self.level)
"""


def test_files_that_parameters_name_and_helpers_that_appear_later_count(project):
    project.write("reads.py", READS)

    def run(level, m):
        project.write("level.txt", str(level))
        project.write("m.txt", str(m))
        regressor = {"use": "./reads.py:Reads", "tune": {"files": [["level.txt"]]}}
        dataset = {"use": "./reads.py:sized", "params": {"path": "m.txt"}}
        return project.run(regressor, datasets=[dataset]).results.iloc[0]

    assert run(0, 2)["rmse"] < 2
    assert run(0, 2)["cached"]
    assert run(10, 2)["rmse"] > 5
    assert run(0, 4)["m"] == 4
    project.write("local_settings.py", "EXTRA = 10")
    assert run(0, 2)["rmse"] > 5


def test_a_key_does_not_depend_on_what_else_was_loaded_or_run(project):
    project.write(
        "package/__init__.py",
        """
        from toys import Least
        class Base(Least):
            def fit(self, X, y):
                global LAST
                LAST = __import__("threadpoolctl").ThreadpoolController()
                super().fit(X, y)
        """,
    )
    project.write("package/more.py", "from package import Base\nclass More(Base): pass")
    both = ("package:Base", "package.more:More")
    assert not project.run(*both).failed
    assert measured(project.run(*both[::-1])) == []
    assert not project.run(*both[::-1], repeats=2).failed


def test_an_edit_reruns_its_own_cells_and_no_others(project):
    # The module's name is like those that ard-bench makes up for a plugin's file.
    model = "from toys import Least\nclass Model(Least): pass\n"
    dataset = "from toys import plane as other\n"
    project.write("bench_file_model.py", model)
    project.write("data.py", dataset)

    def rerun():
        datasets = [{"use": "./toys.py:plane"}, {"use": "./data.py:other"}]
        results = project.run("bench_file_model:Model", "mean", datasets=datasets).results
        return results.loc[~results["cached"], ["dataset", "regressor"]].to_numpy().tolist()

    assert len(rerun()) == 4
    project.write("bench_file_model.py", model + "EDITED = True")
    assert rerun() == [["plane", "Model"], ["other", "Model"]]
    project.write("data.py", dataset + "EDITED = True")
    assert rerun() == [["other", "Model"], ["other", "mean"]]


def test_a_change_to_the_measuring_code_invalidates_the_store(project):
    # `python -m bench` takes this copy, since it is in the working folder.
    package = Path(bench.__file__).parent
    shutil.copytree(package, "bench", ignore=shutil.ignore_patterns("__pycache__"))
    if not Path("bench/suites").exists():
        shutil.copytree(package.with_name("suites"), "bench/suites")
    suite = project.suite()

    def is_cached_after_editing(name):
        with Path("bench", name).open("a") as file:
            file.write("\nEDITED = True\n")
        shutil.rmtree("out", ignore_errors=True)
        assert project.cli("run", suite, "--no-report", "--out", "out").returncode == 0
        return bench.load("out").results["cached"][0]

    edited = ("cli/list.py", "cli/list.py", "worker/model/timing.py", "execute/lane.py")
    assert [is_cached_after_editing(name) for name in edited] == [False, True, False, False]
    Path("bench/analysis/groups.py").rename("bench/analysis/moved.py")
    script = "from bench.worker.plugins.fingerprint import *; measuring_fingerprint()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "should be measuring code" in done.stderr


def test_a_network_disk_is_named_as_the_cause(project, monkeypatch):
    def refuse(*arguments, **settings):
        error = sqlite3.OperationalError("locking protocol")
        error.sqlite_errorname = "SQLITE_PROTOCOL"
        raise error

    monkeypatch.setattr(sqlite3, "connect", refuse)
    with pytest.raises(OSError, match="on a local disk"):
        project.run()
