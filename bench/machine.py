"""What computer this is."""

import os
import platform
import re
from functools import cache
from pathlib import Path


@cache
def cpu() -> str:
    description = Path("/proc/cpuinfo")
    text = description.read_text() if description.exists() else ""
    fields = (re.search(rf"^{key}\s*: (.+)$", text, re.M) for key in ("model name", "model"))
    # Virtual machines give whole generations of processors one name, but not one model number.
    return " model ".join(field[1] for field in fields if field) or platform.machine()


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_mb() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e6


@cache
def hardware() -> str:
    """Equal on machines whose timings may be pooled, such as the nodes of one cluster."""
    return f"{cpu()}, {os.cpu_count()} cores"


def host() -> str:
    return platform.node()
