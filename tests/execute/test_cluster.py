import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from distributed import Client

import bench
from bench.api.subjects import order_for
from bench.api.supervisor import Options, Supervisor
from bench.execute.cluster import ClusterPool
from bench.execute.remote import LEASE_SECONDS
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Code
from bench.tabular.suite import Choices
from bench.worker.session import require_same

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

    def add_worker():
        words = ("--no-nanny", "--nthreads", "1", "--local-directory", str(home))
        with monkeypatch.context() as environment:
            environment.setenv("TRAIL", str(trail))
            workers.append(start("worker", *words))

    scheduler, workers = start("scheduler", "--port", "0"), []
    add_worker()
    add_worker()
    try:
        project.wait_for(
            lambda: (home / "file").exists() and (home / "file").read_text().strip().endswith("}")
        )
        address = json.loads((home / "file").read_text())["address"]
        yield SimpleNamespace(
            address=address,
            scheduler=scheduler,
            workers=workers,
            add_worker=add_worker,
            trail=lambda: [line.split() for line in trail.read_text().splitlines()],
        )
    finally:
        for process in (scheduler, *workers):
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
    address, workers, trail = cluster.address, cluster.workers, cluster.trail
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


@pytest.mark.slow
def test_a_killed_supervisor_leaves_nothing_on_the_cluster(project, cluster):
    address, workers, trail = cluster.address, cluster.workers, cluster.trail
    supervisor = project.start("run", project.suite("./models.py:Hangs"), "--scheduler", address)
    project.wait_for(trail)
    assert ours(workers)
    supervisor.kill()
    supervisor.communicate()
    project.wait_for(lambda: not ours(workers), seconds=30)


@pytest.mark.slow
def test_an_idle_lane_keeps_its_lease(project, cluster):
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2)
    pool = ClusterPool(cluster.address, project.folder, [str(project.folder / "toys.py")])
    options = Options(out=None, store=Path("store"))
    order = order_for(project.suite(), None, {}, options.store, Choices())
    with closing(pool), Supervisor(order, options) as planner:
        plan, _ = planner.dry_run()
        job, lane = plan.job(next(plan.cells())), pool.lanes()[0]
        assert lane.run(job).status == "ok"
        time.sleep(LEASE_SECONDS + 2)
        assert lane.run(job).status == "ok"


def test_results_that_travel_slowly_arrive(project, cluster):
    def slow_down(dask_scheduler):
        async def gather(keys, serializers=None):
            await asyncio.sleep(1)
            return await dask_scheduler.gather(keys, serializers)

        dask_scheduler.handlers["gather"] = gather

    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.run_on_scheduler(slow_down)
    words = ("run", project.suite(repeats=4), "--no-report", "--scheduler", cluster.address)
    supervisor = project.start(*words, "--out", "out")
    errors = supervisor.communicate(timeout=60)[1]
    assert supervisor.returncode == 0, errors
    assert list(bench.load("out").results["status"]) == ["ok"] * 4


@pytest.mark.slow
def test_a_run_says_what_it_waits_for_when_all_workers_leave(project, cluster):
    suite = project.suite("./models.py:Slow", repeats=30)
    words = ("run", suite, "--no-report", "--scheduler", cluster.address, "--out", "out")
    supervisor = project.start(*words)
    project.wait_for(cluster.trail)
    os.set_blocking(errors := supervisor.stderr.fileno(), False)
    with suppress(BlockingIOError):
        os.read(errors, 1 << 16)  # it may have waited for the first worker too
    os.set_blocking(errors, True)
    for worker in cluster.workers:
        worker.kill()
    assert any("Waiting for a worker" in line for line in supervisor.stderr)
    cluster.add_worker()
    assert supervisor.wait(timeout=120) == 0
    assert list(bench.load("out").results["status"]) == ["ok"] * 30


def test_a_lost_scheduler_takes_one_line_and_costs_no_finished_cell(project, cluster):
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2)
    suite = project.suite("./models.py:Slow", repeats=500)
    words = ("run", suite, "--no-report", "--scheduler", cluster.address, "--out", "out")
    supervisor = project.start(*words)
    project.wait_for(lambda: len(cluster.trail()) > 8)
    cluster.scheduler.kill()
    errors = supervisor.communicate(timeout=60)[1].splitlines()
    said = [line for line in errors if " cells after " not in line]
    assert ["scheduler was lost" in line for line in said] == [True], "\n".join(said)
    assert supervisor.returncode == 1
    assert set(pd.read_csv("out/results.csv")["status"]) == {"ok"}


def test_tls_without_its_settings_names_them(project):
    with pytest.raises(bench.InputError, match=r"distributed\.comm\.tls\.ca-file"):
        project.run(options={"scheduler": "tls://127.0.0.1:1"})


def test_another_platforms_builds_are_accepted_and_other_versions_are_not():
    planned = Code("built for x86", "sources", (("numpy", "2.1"), ("only-there", "1")))
    require_same("it", planned, Code("built for Arm", "sources", (("numpy", "2.1"),)))
    with pytest.raises(PluginError, match=r"numpy is 2\.2 here"):
        require_same("it", planned, Code("", "sources", (("numpy", "2.2"),)))
