import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import bench

pytest.importorskip("distributed")

MODELS = """
import os, time
import helper
from toys import Least

class Slow(Least):
    def fit(self, X, y):
        time.sleep(helper.PAUSE)
        with open(os.environ.get("TRAIL", os.devnull), "a") as trail:
            print(os.getpid(), __file__, file=trail)
        super().fit(X, y)

class Hangs(Slow):
    def fit(self, X, y):
        super().fit(X, y)
        time.sleep(600)
"""


@pytest.fixture
def cluster(project, monkeypatch, tmp_path_factory):
    """A scheduler and two workers on loopback, started away from the project's folder."""
    home = tmp_path_factory.mktemp("cluster")
    project.write("models.py", MODELS)
    project.write("helper.py", "PAUSE = 0.1")
    trail = project.write("trail", "")

    def start(role, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "file"]
        return subprocess.Popen([*command, *quiet, *words], cwd=home, stderr=subprocess.DEVNULL)

    with monkeypatch.context() as environment:
        environment.setenv("TRAIL", str(trail))
        processes = [start("scheduler", "--port", "0")]
        words = ("--no-nanny", "--nthreads", "1", "--local-directory", str(home))
        processes += [start("worker", *words) for _ in range(2)]
    try:
        project.wait_for(
            lambda: (home / "file").exists() and (home / "file").read_text().strip().endswith("}")
        )
        address = json.loads((home / "file").read_text())["address"]
        yield (
            address,
            processes[1:],
            lambda: [line.split() for line in trail.read_text().splitlines()],
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def ours(workers):
    """Dask starts a helper process of its own."""
    children = (child for w in workers for child in psutil.Process(w.pid).children(recursive=True))
    found = []
    for child in children:
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("resource_tracker" not in str(child.cmdline()))
    return found


def test_a_run_survives_losing_a_worker(project, cluster):
    address, workers, trail = cluster
    project.write("t.csv", "a,b,y\n" + "".join(f"{i % 9},{i * i % 7},{i % 5}\n" for i in range(40)))
    datasets = [
        {"use": "file", "params": {"path": "t.csv", "target": "y"}},
        {"use": "./toys.py:plane"},
    ]
    suite = project.suite("./models.py:Slow", datasets=datasets, repeats=40)
    words = ("run", suite, "--no-report", "--scheduler", address)
    supervisor = project.start(*words, "--out", "out")
    project.wait_for(lambda: len({pid for pid, _ in trail()}) == 2)
    workers[0].kill()
    errors = supervisor.communicate(timeout=120)[1]
    assert supervisor.returncode == 0, errors
    results = bench.load("out").results
    assert list(results["status"]) == ["ok"] * 80
    assert results["host"].all()
    assert not any(file == str(project.folder / "models.py") for _, file in trail())
    assert list(results["rmse"]) == list(project.run(datasets=datasets, repeats=40).results["rmse"])
    assert not ours(workers[1:])

    hung = project.run(
        "./models.py:Hangs", limits={"seconds": 1}, options={"scheduler": address}
    ).results
    assert hung["status"][0] == "timeout"


def test_a_killed_supervisor_leaves_nothing_on_the_cluster(project, cluster):
    address, workers, trail = cluster
    supervisor = project.start("run", project.suite("./models.py:Hangs"), "--scheduler", address)
    project.wait_for(trail)
    assert ours(workers)
    supervisor.kill()
    supervisor.communicate()
    project.wait_for(lambda: not ours(workers), seconds=30)
