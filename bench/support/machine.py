"""What computer this is, and how much of it this process may use."""

import os
import platform
import re
import runpy
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil

MEMORY_VARIABLE = "ARD_BENCH_MEMORY_MB"
"""Overrides the memory found. It is how workers in other environments learn of the limit."""

# Virtual machines give generations of x86 processors one name, but not one model number. Arm
# processors have no name there at all.
_CPU_FIELDS = ("model name", "model", "CPU implementer", "CPU part")


@cache
def cpu() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    description = Path("/proc/cpuinfo")
    return cpu_name(description.read_text() if description.exists() else "")


def cpu_name(cpuinfo: str) -> str:
    """From the text of /proc/cpuinfo."""
    found = (re.findall(rf"^{field}\s*: (.+)$", cpuinfo, re.M) for field in _CPU_FIELDS)
    # One machine may have cores of several kinds.
    parts = ["+".join(sorted(set(values))) for values in found if values]
    return " model ".join(parts) or platform.machine()


@cache
def hardware() -> str:
    """Equal on machines whose timings may be pooled, such as the nodes of one cluster."""
    return f"{cpu()}, {os.cpu_count()} cores"


def host() -> str:
    return platform.node()


@cache
def cores() -> int:
    """How many this process may use, within a container's quota or a batch job's share."""
    from joblib import cpu_count  # a worker in another environment has no joblib, and never asks

    return int(cpu_count())


def memory_mb() -> float:
    """The machine's memory, or a container's or a batch job's limit if that is lower."""
    given = os.environ.get(MEMORY_VARIABLE)
    if given and not re.fullmatch(r"[1-9]\d*(\.\d*)?", given):
        raise OSError(f"{MEMORY_VARIABLE} must be a number of megabytes, not {given!r}")
    return float(given or _memory_limit() / 1e6)


def free_memory_mb() -> float:
    """What this process could still allocate, within a container's or a batch job's limit."""
    within_limit = memory_mb() - psutil.Process().memory_info().rss / 1e6
    return max(0.0, min(psutil.virtual_memory().available / 1e6, within_limit))


@cache
def _memory_limit() -> int:
    # `distributed.system` stands alone, while importing its package would cost each command 0.4 s.
    package = find_spec("distributed")
    assert package is not None
    return int(
        runpy.run_path(str(Path(str(package.origin)).with_name("system.py")))["MEMORY_LIMIT"]
    )
