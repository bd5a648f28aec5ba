"""Whether one name means the same in two runs and, if it does not, what differs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from pathlib import Path
from typing import TypeAlias

from bench.contracts import InputError, MetricInfo
from bench.results.merging.sources import Source, is_object, some
from bench.suite.readers import PATH
from bench.suite.schema import SplitSection

Traits: TypeAlias = Mapping[str, object]
"""JSON values, by the name that a message gives them. A frozenset holds what a run could find
out, which may be nothing, and agrees with any set that it is part of."""

RELABEL = "give it another `label` in one suite, and run that again: the store spares the fits"
_CODE = "its code or libraries"
_MOST_CLASHES = 5


def refuse(clashes: Iterable[str]) -> None:
    if first := list(islice(clashes, _MOST_CLASHES)):
        raise InputError("\n".join(first))


def of_metrics(sources: Sequence[Source]) -> Iterator[str]:
    for name, holders in _holders(sources, "metrics").items():
        traits = [metric_traits(source.info.metrics[name]) for source in holders]
        if cause := _first_difference(holders, traits):
            yield (
                f"the metric {name} is not the same in two runs: {cause}. Run both again with one "
                "definition, or rename one; neither fits anything"
            )


def of_regressors(sources: Sequence[Source]) -> Iterator[str]:
    for label, holders in _holders(sources, "regressors").items():
        if cause := _first_difference(holders, [_entrant(source, label) for source in holders]):
            yield (
                f"the regressor {label} is not the same in two runs: {cause}. To keep both, "
                f"{RELABEL}"
            )


def of_preparation(sources: Sequence[Source]) -> Iterator[str]:
    for label, holders in _holders(sources, "datasets").items():
        if cause := _first_difference(holders, [preparation(source, label) for source in holders]):
            yield (
                f"the dataset {label} was not prepared alike in two runs: {cause}. Run one again "
                f"with the other's setting or, to keep both, {RELABEL}"
            )


def why_other_rows(label: str, one: Source, other: Source) -> str:
    """All that run.json knows to differ; empty if the two should have drawn the same rows."""
    return _differences(one, _drawing(one, label), other, _drawing(other, label))


def metric_traits(metric: MetricInfo) -> Traits:
    """Its summary may be reworded."""
    known = {key: value for key, value in metric.items() if value is not None and key != "summary"}
    return known | {"needs": sorted(metric["needs"]), "root": metric.get("root", False)}


def preparation(source: Source, label: str) -> Traits:
    """What is done to a dataset's rows once they are drawn."""
    block = source.info.suite.datasets[source.info.datasets[label].block]
    return {
        "standardize": block.standardize,
        "target_scale": block.target_scale or "plain",
        "bounds": block.bounds or [None, None],
    }


def _drawing(source: Source, label: str) -> Traits:
    about, suite = source.info.datasets[label], source.info.suite
    block = suite.datasets[about.block]
    varied = {PATH, *block.sweep} if about.kind != "generator" else set(block.sweep)
    traits = {
        "use": block.use.rpartition(":")[2],
        "seed": suite.seed if about.seed is None else about.seed,
        **{f"params.{name}": value for name, value in about.params.items() if name not in varied},
        "sweep": sorted(block.sweep),
        **{f"split.{key}": value for key, value in block.split or SplitSection()},
        **block.model_dump(include={"decoys", "max_rows", "max_test_rows", "suspects"}),
        "the table's content": _digests(about.content),
        _CODE: _digests(source.code_of(block, about.code) if about.kind == "generator" else ""),
    }
    if about.split in ("time", "blocks"):  # which cut the rows into as many parts
        traits["repeats"] = block.repeats or suite.repeats
    return traits


def _entrant(source: Source, label: str) -> Traits:
    about = source.info.regressors[label]
    block = source.info.suite.regressors[about.block]
    resolved = about.environment.resolved if about.environment else {}
    wrapping = {"tune", "trials", "inputs", "bag", "calibrate", "max_rows"}
    return {
        "use": "an object" if is_object(block) else Path(block.use).name,
        "published_in": about.published_in or None,
        **{f"params.{name}": value for name, value in about.params.items()},
        **block.model_dump(include=wrapping),
        "tune_metric": block.tune_metric and Path(block.tune_metric).name,
        _CODE: _digests(source.code_of(block, about.code)),
        "its environment": frozenset(f"{name} {version}" for name, version in resolved.items()),
    }


def _digests(text: str) -> frozenset[str]:
    return frozenset(digest[:8] for digest in text.split())


def _holders(sources: Sequence[Source], part: str) -> dict[str, list[Source]]:
    """For each name in this part of run.json that several runs have, those runs."""
    found: dict[str, list[Source]] = {}
    for source in sources:
        for name in getattr(source.info, part):
            found.setdefault(name, []).append(source)
    return {name: holders for name, holders in found.items() if len(holders) > 1}


def _first_difference(sources: Sequence[Source], traits: Sequence[Traits]) -> str:
    distinct = {repr(own): (source, own) for source, own in zip(sources, traits, strict=True)}
    causes = (_differences(*one, *other) for one, other in combinations(distinct.values(), 2))
    return next(filter(None, causes), "")


def _differences(one: Source, ours: Traits, other: Source, theirs: Traits) -> str:
    """As in "seed (0 in a, 1 in b)"."""
    found = []
    for key in {**ours, **theirs}:
        mine, yours = ours.get(key), theirs.get(key)
        if isinstance(mine, frozenset) and isinstance(yours, frozenset):
            values = some(sorted(mine - yours)), some(sorted(yours - mine))
        else:  # as text, since 1 and 1.0 may mean different things to a plugin
            values = _spelled(ours, key), _spelled(theirs, key)
        if all(values) and values[0] != values[1]:
            if key == _CODE:
                values = (
                    _with_libraries(values[0], one, other),
                    _with_libraries(values[1], other, one),
                )
            found.append(
                f"{key} ({values[0]:.200} in {one.name}, {values[1]:.200} in {other.name})"
            )
    return "; ".join(found)


def _spelled(traits: Traits, key: str) -> str:
    if key not in traits or (traits[key] is None and not key.startswith("params.")):
        return "not set"
    return json.dumps(traits[key], ensure_ascii=False, sort_keys=True)


def _with_libraries(code: str, source: Source, other: Source) -> str:
    """And the versions that the other run does not share, which may be why the digests differ."""
    if source.info.sources or other.info.sources:  # whose `environment` is that of one run only
        return code
    ours, theirs = source.info.environment.libraries, other.info.environment.libraries
    versions = some(f"{name} {own}" for name, own in ours.items() if theirs.get(name, own) != own)
    return f"{code} with {versions}" if versions else code
