"""What computer this is, and how much of it this process may use."""

import os
import platform
import re
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

MEMORY_VARIABLE = "ARD_BENCH_MEMORY_MB"
"""Overrides the memory found. It is how workers in other environments learn of the limit."""

# Virtual machines give generations of x86 processors one name, but not one model number. Arm
# processors have no name there at all.
_CPU_FIELDS = ("model name", "model", "CPU implementer", "CPU part")

# By controller: where its groups are mounted, and the files of their limits. Version 2 has no name.
_MEMORY_GROUPS = {
    "": ("sys/fs/cgroup", ("memory.max", "memory.high")),
    "memory": ("sys/fs/cgroup/memory", ("memory.limit_in_bytes",)),
}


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
    _, resident = resource.getrlimit(resource.RLIMIT_RSS)  # -1 if there is none
    limits = (psutil.virtual_memory().total, resident, *group_limits(Path("/")))
    return int(min(limit for limit in limits if limit > 0))


def group_limits(root: Path) -> Iterator[int]:
    """The bytes allowed to this process's control group, and to each group above it.

    Dask reads only the topmost, which is a container's but not a batch job's.
    """
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        mount, files = _MEMORY_GROUPS.get(controller, ("", ()))
        own = Path(group.lstrip("/"))
        for limit in (root / mount / each / file for each in (own, *own.parents) for file in files):
            # A group without a limit has no file, or says "max".
            with suppress(OSError, ValueError):
                yield int(limit.read_text())
