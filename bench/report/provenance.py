"""Where a run's numbers came from."""

import json

import tomli_w

from bench.report import text
from bench.report.blocks import Block, Code, Section, Sentences
from bench.report.view import View
from bench.results.info import RunInfo
from bench.support.messages import counted

_SUITE_CHARACTERS = 20_000
_ENVIRONMENTS = 30


def section(view: View) -> Section:
    info = view.info
    blocks: list[Block] = [Code("To repeat the run", info.command)] if info.command else []
    facts = [f"{name}: {fact}" for name, fact in _facts(view).items() if fact]
    blocks.append(Sentences("Where and when it ran", facts))
    blocks.append(Code("The suite, with its defaults filled in", _suite(info), folded=True))
    gist = f"{counted(info.cells, 'cell')}, started on {info.started[:10]}."
    return Section("How it was run", gist, blocks)


def _facts(view: View) -> dict[str, str | None]:
    info, home = view.info, view.info.environment
    # What the cells themselves recorded: on a cluster, not the supervisor's.
    hardware = view.run.results["hardware"].unique() if view.run.has_results else []
    blas = (f"{each['internal_api']} {each.get('version') or ''}".strip() for each in home.blas)
    own = [(label, about.environment) for label, about in info.regressors.items()]
    environments = [
        (f"Environment of {text.name(label)}", _versions(each.resolved))
        for label, each in own
        if each
    ]
    return {
        "Started (UTC)": info.started[:19].replace("T", " "),
        "Finished (UTC)": (info.finished or "not yet")[:19].replace("T", " "),
        "Work": f"{counted(info.cells, 'cell')} in {counted(info.jobs, 'job')}",
        "Scheduler": info.scheduler,
        "Seed": str(info.suite.seed),
        "Hardware": text.listed(filter(None, hardware), 8) or home.cpu,
        "BLAS": ", ".join(dict.fromkeys(blas)),
        "Threads": ", ".join(map(str, info.threads)),
        "Platform": f"Python {home.python} on {home.platform}",
        "Libraries": _versions(home.libraries),
        **dict(environments[:_ENVIRONMENTS]),
        "Code": text.listed((f"{name} {digest[:8]}" for name, digest in info.code.items()), 50),
    }


def _versions(libraries: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in libraries.items())


def _suite(info: RunInfo) -> str:
    suite = info.suite.model_dump(exclude_none=True)
    try:
        content = tomli_w.dumps(suite)
    except TypeError:  # a suite given in Python may hold None, which TOML cannot
        content = json.dumps(suite, indent=1, ensure_ascii=False)
    if len(content) > _SUITE_CHARACTERS:
        return content[:_SUITE_CHARACTERS] + "\n… run.json has the rest."
    return content
