"""What the summary and the report cost, each in a process of its own so that imports count."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import bench

write_run = runpy.run_path(Path(__file__).parents[1] / "report" / "synthetic.py")["write_run"]

# A run has analysed its results, and written their tables, before it prints or reports.
MEASURE = """
import json, resource, sys, time
import bench

run = bench.load(sys.argv[1])
run.standings, run.features
seconds = {}
for stage in sys.argv[2:]:
    start = time.process_time()
    if stage == "report":
        from bench.report.build import build_report
        build_report(run)
    else:
        from bench.report.findings import write_findings
        from bench.report.terminal import print_summary
        write_findings(run)
        print_summary(run)
    seconds[stage] = time.process_time() - start
if sys.platform == "linux":  # where getrusage would count the parent's peak too
    status = open("/proc/self/status").read()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps(seconds | {"mb": peak / 1e6}), file=sys.stderr)
"""


def measured(run, *stages):
    command = [sys.executable, "-c", MEASURE, run.folder, *stages]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stderr.splitlines()[-1])


def labels(kind, count):
    return [f"{kind} {number}" for number in range(count)]


def test_the_main_jobs_report(project, target):
    run = bench.run("ard", report=False)
    seconds = min(measured(run, "report")["report"] for _ in range(3))
    target("report of ard.toml: CPU seconds", seconds, at_most=6)


def test_the_summary_of_1000_cells(tmp_path, target):
    run = write_run(tmp_path, labels("model", 5), labels("data", 2), labels("x", 10), repeats=100)
    seconds = min(measured(run, "summary")["summary"] for _ in range(5))
    target("findings and summary of 1000 cells: CPU ms", 1000 * seconds, at_most=250)


@pytest.mark.parametrize(
    ("regressors", "datasets", "repeats"),
    [(5, 2, 10_000), (20, 50, 100), (10, 10_000, 1), (50_000, 2, 1)],
)
def test_100000_cells(tmp_path, target, regressors, datasets, repeats):
    names = labels("model", regressors), labels("data", datasets), labels("x", 10)
    run = write_run(tmp_path, *names, repeats=repeats)
    cost, shape = measured(run, "report", "summary"), f"{regressors} × {datasets} × {repeats} cells"
    target(f"report of {shape}: CPU seconds", cost["report"], at_most=30)
    target(f"report of {shape}: MB", (tmp_path / "report.html").stat().st_size / 1e6, at_most=10)
    target(f"report and summary of {shape}: peak MB", cost["mb"], at_most=500)
