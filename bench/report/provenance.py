"""Where a run's numbers came from."""

import json

import tomli_w

from bench.jobs import Record
from bench.support.messages import counted
from bench.report import text

_SUITE_CHARACTERS = 20_000


def provenance(info: Record, hardware: list[str]) -> dict[str, str]:
    """`hardware` is what the cells themselves recorded: on a cluster, not the supervisor's."""
    environment = info["environment"]
    blas = (f"{each['internal_api']} {each.get('version') or ''}" for each in environment["blas"])
    facts = {
        "Started (UTC)": info["started"][:19].replace("T", " "),
        "Finished (UTC)": (info["finished"] or "not yet")[:19].replace("T", " "),
        "Work": f"{counted(info['cells'], 'cell')} in {counted(info['jobs'], 'job')}",
        "Scheduler": info["scheduler"],
        "Seed": str(info["suite"]["seed"]),
        "Hardware": text.listed(hardware, 8) or environment["cpu"],
        "BLAS": ", ".join(dict.fromkeys(name.strip() for name in blas)),
        "Threads": ", ".join(map(str, info["threads"])),
        "Platform": f"Python {environment['python']} on {environment['platform']}",
        "Libraries": ", ".join(map(" ".join, environment["libraries"].items())),
        "Code": ", ".join(f"{name} {digest[:8]}" for name, digest in info["code"].items()),
    }
    return {name: fact for name, fact in facts.items() if fact}


def suite_text(info: Record) -> str:
    try:
        content = tomli_w.dumps(info["suite"])
    except TypeError:  # a suite given in Python may hold None, which TOML cannot
        content = json.dumps(info["suite"], indent=1, ensure_ascii=False)
    if len(content) > _SUITE_CHARACTERS:
        return content[:_SUITE_CHARACTERS] + "\n… run.json has the rest."
    return content
