import resource
import subprocess
import sys

import pytest

from bench.support import machine

ARM = "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {}\n"


def test_generations_of_a_processor_differ():
    assert machine.cpu_name(ARM.format("0xd0c")) != machine.cpu_name(ARM.format("0xd40"))
    x86 = "model\t\t: 17\nmodel name\t: AMD EPYC\n"
    assert machine.cpu_name(2 * x86) == "AMD EPYC model 17"


@pytest.mark.skipif(sys.platform != "linux", reason="SLURM's limit is passed on as Linux's")
def test_a_batch_jobs_memory_limit_is_respected():
    script = (
        "from bench.support.machine import memory_mb; from bench_scratch import GPRegressor; "
        "print(memory_mb(), GPRegressor().skip_reason(1000, 5), GPRegressor().skip_reason(9000, 5))"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", script],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RSS, (10**9, 10**9)),
        text=True,
    )
    assert said.startswith("1000.0 None An exact Gaussian process on 9,000 rows needs")


@pytest.mark.parametrize(
    ("groups", "folder", "file", "none"),
    [
        ("0::/slurm/job/step", "", "memory.max", "max"),
        ("5:cpu:/other\n4:memory:/slurm/job/step\n0::/", "memory", "memory.limit_in_bytes", 2**63),
    ],
)
def test_the_limit_of_a_group_above_the_process_is_found(tmp_path, groups, folder, file, none):
    mount = tmp_path / "sys/fs/cgroup" / folder
    for path, content in {
        tmp_path / "proc/self/cgroup": groups,
        mount / "slurm/job/step" / file: none,
        mount / "slurm/job" / file: 4000,
        mount / "slurm" / file: 9000,
        mount / "other" / file: 10,
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    assert min(machine.group_limits(tmp_path)) == 4000


def test_a_limit_on_cores_is_respected(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert machine.cores.__wrapped__() == 1
