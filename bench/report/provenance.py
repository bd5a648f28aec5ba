"""Where a run's numbers came from."""

import json
from collections.abc import Iterator

import pandas as pd
import tomli_w

from bench.report import text
from bench.report.blocks import Block, Code, Section, Sentences
from bench.report.view import View
from bench.results.info import HomeInfo, RunInfo, SourceInfo
from bench.support.messages import counted

_Facts = dict[str, str | None]

_SUITE_CHARACTERS = 20_000
_ENVIRONMENTS = 30
_SOURCES = 30
_WHERE = (
    "Relative paths start in the folder where the command was first given, which need not be this "
    "page's. The results go to a new folder under `results` there."
)


def section(view: View) -> Section:
    info = view.info
    title = f"To repeat the {'merge' if info.sources else 'run'}"
    blocks: list[Block] = [Code(title, info.command), _WHERE] if info.command else []
    if info.sources:
        blocks.append(_listed("What was merged", _of_a_merge(view) | _of_the_code(info)))
        blocks += [block for each in info.sources[:_SOURCES] for block in _source(view, each)]
        blocks += text.left_out(_SOURCES, len(info.sources), "sources", "run.json")
        gist = f"Merged from {counted(len(info.sources), 'source')}: their commands"
    else:
        blocks.append(_listed("Where and when it ran", _of_a_run(view) | _of_the_code(info)))
        gist = f"{counted(info.cells, 'cell')}, started on {info.started[:10]}: the command"
    blocks.append(Code("The suite, with its defaults filled in", _suite(info), folded=True))
    return Section("How it was run", f"{gist}, hardware, versions and suite.", blocks)


def _listed(title: str, facts: _Facts) -> Sentences:
    return Sentences(title, [f"{name}: {fact}" for name, fact in facts.items() if fact])


def _of_a_run(view: View) -> _Facts:
    info = view.info
    return {
        "Started (UTC)": _moment(info.started),
        "Finished (UTC)": _moment(info.finished or "not yet"),
        "Work": f"{counted(info.cells, 'cell')} in {counted(info.jobs, 'job')}",
        "Scheduler": info.scheduler,
        "Seed": str(info.suite.seed),
        "Threads": ", ".join(map(str, info.threads)),
        **_of_a_machine(info.environment, view.run.results if view.run.has_results else None),
    }


def _of_a_merge(view: View) -> _Facts:
    """Its times, jobs and environment are only those of one source, or the extremes of all."""
    info = view.info
    seeds = dict.fromkeys(str(about.seed) for about in info.datasets.values())
    return {
        "Work": f"{counted(info.cells, 'cell')} from {counted(len(info.sources), 'source')}",
        "Seeds of the datasets": text.listed(seeds, 8),
        "Threads": ", ".join(map(str, info.threads)),
    }


def _source(view: View, source: SourceInfo) -> Iterator[Block]:
    results = view.run.results
    cells, name = results[results["merged_from"] == source.name], text.name(source.name)
    facts: _Facts = {
        "Cells kept": f"{len(cells):,}",
        "Regressors": text.names(cells["regressor"].unique(), 12),
    }
    if source.environment is None:
        yield _listed(f"From {name}: scores published by others, and not run here", facts)
        return
    facts["Started (UTC)"] = _moment(source.started)
    yield _listed(f"From {name}", facts | _of_a_machine(source.environment, cells))
    if source.command:
        yield Code(f"To repeat {name}", source.command)


def _of_a_machine(home: HomeInfo, cells: pd.DataFrame | None) -> _Facts:
    # What the cells themselves recorded: on a cluster, not the supervisor's.
    hardware = [] if cells is None else cells["hardware"].unique()
    blas = (f"{each['internal_api']} {each.get('version') or ''}".strip() for each in home.blas)
    return {
        "Hardware": text.listed(filter(None, hardware), 8) or home.cpu,
        "BLAS": ", ".join(dict.fromkeys(blas)),
        "Platform": f"Python {home.python} on {home.platform}",
        "Libraries": _versions(home.libraries),
    }


def _of_the_code(info: RunInfo) -> _Facts:
    environments = [
        (f"Environment of {text.name(label)}", _versions(about.environment.resolved))
        for label, about in info.regressors.items()
        if about.environment
    ]
    # Merged runs may each have had another version of a plugin.
    digests = (
        f"{name} {' or '.join(each[:8] for each in own.split())}" for name, own in info.code.items()
    )
    return {**dict(environments[:_ENVIRONMENTS]), "Code": text.listed(digests, 50)}


def _moment(stamp: str) -> str:
    return stamp[:19].replace("T", " ")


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
