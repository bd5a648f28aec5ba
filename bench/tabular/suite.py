"""The suite for a user's own table, made from the shipped template."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, get_args

import numpy as np

from bench.contracts import InputError
from bench.execute.survey import Survey
from bench.plan.blocks import Located
from bench.plan.draft import make_draft
from bench.protocol.outcomes import CellResult, Failure
from bench.protocol.recipes import Params
from bench.suite.readers import PATH, TARGET, Reader, as_list, reader_for, readers
from bench.suite.reading import parse_suite
from bench.suite.schema import DatasetBlock, SplitSection, Suite
from bench.suite.shipped import table_template
from bench.support.messages import unknown
from bench.tabular.inspection import InspectedTable
from bench.tabular.split_advice import SplitKind

if TYPE_CHECKING:  # planning need not wait for pandas
    from bench.results.folder import RunFolder

Measure: TypeAlias = Callable[[Suite, Sequence[str]], Sequence[CellResult]]
"""Runs a suite's cells, only for these labels, and gives their results."""

_FOLDS, _MOST_FOLDS = 5, 50


@dataclass(frozen=True)
class Choices:
    """What the user says of a table, besides how to read it. None leaves it to the default."""

    split: str | None = None
    suspects: str | None = None
    bounds: Sequence[float | None] | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def table_suite(
    path: Path,
    name: str,
    settings: Params,
    regressors: Sequence[Mapping[str, Any]],
    choices: Choices,
) -> Suite:
    """`settings` say how to read the table. Without `regressors`, it has all the template's."""
    content = table_template()
    for block in (*content["datasets"], *content["regressors"]):
        block.pop("suits", None)
        block.pop("cases", None)
    [dataset] = content["datasets"]
    if choices.split is not None and choices.split not in get_args(SplitKind):
        raise InputError(f"split: {unknown('kind', str(choices.split), get_args(SplitKind))}")
    dataset |= replace(choices, split=None).given
    reader = reader_for(path)
    content["datasets"] = [
        dataset | {"use": reader.name, "label": label, "params": {PATH: str(path.resolve()), **own}}
        for label, own in _for_each_target(name, settings, reader).items()
    ]
    content["regressors"] = list(regressors) or content["regressors"]
    return parse_suite(content, name, origin="", base=Path.cwd())


def settled(suite: Suite, survey: Survey, split: str | None, chooses_regressors: bool) -> Suite:
    """What `table_suite` leaves open, decided once the table has been read."""
    tables = [_read(source, survey) for source in make_draft(suite).datasets]
    suite = sized_for(with_splits(suite, tables, cast(SplitKind | None, split)), tables)
    return suited_to(suite, tables) if chooses_regressors else suite


def with_splits(suite: Suite, tables: Sequence[InspectedTable], asked: SplitKind | None) -> Suite:
    """With each table's split written out: the one `asked` for, or else the one it calls for."""
    pairs = zip(suite.settings.datasets, tables, strict=True)
    blocks, causes = zip(*(_with_split(block, table, asked) for block, table in pairs), strict=True)
    settings = suite.settings.model_copy(update={"datasets": list(blocks)})
    return replace(suite, settings=settings, split_causes=dict(enumerate(causes)))


def sized_for(suite: Suite, tables: Sequence[InspectedTable]) -> Suite:
    """With the template's settings for each table's size, and the bounds that its rows show."""
    [template] = table_template()["datasets"]
    datasets = []
    for block, table in zip(suite.settings.datasets, tables, strict=True):
        settings = {**_set_by_cases(template, [table]), **_bounds(block, table)}
        shuffles = settings.pop("shuffles", 1)
        if block.split and block.split.kind == "kfold":
            settings["repeats"] = block.repeats or shuffles
        datasets.append(block.model_copy(update=settings))
    return replace(suite, settings=suite.settings.model_copy(update={"datasets": datasets}))


def suited_to(suite: Suite, tables: Sequence[InspectedTable]) -> Suite:
    """With only those of the template's regressors that suit each table's size."""
    regressors = {block.label or block.use: block for block in suite.settings.regressors}
    templates = dict(zip(regressors, table_template()["regressors"], strict=True))
    chosen = [[label for label in regressors if _suits(templates[label], t)] for t in tables]
    kept = [label for label in regressors if any(label in own for own in chosen)]
    datasets = [
        block if own == kept else block.model_copy(update={"regressors": own})
        for block, own in zip(suite.settings.datasets, chosen, strict=True)
    ]
    blocks = [
        regressors[label].model_copy(update=_set_by_cases(templates[label], tables))
        for label in kept
    ]
    update = {"datasets": datasets, "regressors": blocks}
    return replace(suite, settings=suite.settings.model_copy(update=update))


def remarks(tables: Path, run: "RunFolder", suite: Suite, measure: Measure) -> list[str]:
    """What the answer ends with. `tables` is the folder of the tables' arrays."""
    from bench.tabular.large_errors import largest_errors  # planning need not wait for pandas

    chosen_by_us = _errors_at_random(run, suite, measure) if suite.split_causes else []
    return [*largest_errors(run, tables), *chosen_by_us]


def _errors_at_random(run: "RunFolder", suite: Suite, measure: Measure) -> list[str]:
    """Where a table was split into blocks: the figure to set beside published ones."""
    sentences = []
    for label, regressor in run.recommended[["dataset", "regressor"]].to_numpy():
        if (about := run.info.datasets[label]).split != "blocks":
            continue
        split = SplitSection(kind="kfold", folds=_FOLDS)
        block = suite.settings.datasets[about.block].model_copy(
            update={"split": split, "repeats": 1, "feature_verdicts": False}
        )
        settings = suite.settings.model_copy(update={"datasets": [block]})
        cells = measure(replace(suite, settings=settings), [regressor])
        sums = [(cell.squared_error, cell.n_test) for cell in cells if cell.status == "ok"]
        if len(sums) == _FOLDS:
            squares, rows = np.array(sums, float).T
            sentences.append(
                f"With the rows split at random, as in most published figures, {regressor} is off "
                f"by {np.average(squares, weights=rows) ** 0.5:.3g} on {about.target}. That holds "
                "only for rows whose neighbours it has seen."
            )
    return sentences


def _read(source: Located[DatasetBlock], survey: Survey) -> InspectedTable:
    [[dataset]] = survey.sweeps(source, [(source.label, {})])
    if isinstance(table := dataset.description, Failure):
        raise InputError(f"{source.label}: {table.reason}")
    assert isinstance(table, InspectedTable)
    return table


def _for_each_target(name: str, settings: Params, reader: Reader) -> dict[str, Params]:
    """The settings of each dataset, by its label. No target is a feature of another."""
    targets = list(dict.fromkeys(as_list(settings.get(TARGET))))
    if not targets:
        raise InputError(f"{TARGET}: name a column to predict")
    if len(targets) == 1:
        return {name: {**settings, TARGET: targets[0]}}
    if (drop := reader.roles.drop) is None:
        raise InputError(f"{TARGET}: the reader {reader.name} takes only one")
    dropped = as_list(settings.get(drop))
    return {
        str(target): {
            **settings,
            TARGET: target,
            drop: [*dropped, *(other for other in targets if other != target)],
        }
        for target in targets
    }


def _with_split(
    block: DatasetBlock, table: InspectedTable, asked: SplitKind | None
) -> tuple[DatasetBlock, str]:
    """The block with its split, and the cause of that."""
    if table.has_groups and table.has_times:
        raise InputError("a table is split by group or by time, not both")
    if (advice := table.advice) is None:
        named: Literal["group", "time"] = "group" if table.has_groups else "time"
        if asked not in (None, named):
            raise InputError(f"split: this cannot be {asked}, as a {named} column is named")
        in_time = block.model_copy(update={"split": SplitSection(kind="time")})
        own = _cross_validated(block, table.clusters) if table.has_groups else in_time
        return own, "it was asked for"

    kind, roles = asked or advice.kind, readers()[block.use].roles
    cause = advice.cause if kind == advice.kind else "it was asked for"
    params = dict(block.params)
    if kind == "group":
        if advice.group is None or roles.group is None:
            raise InputError("split: no identifier repeats, so name the column that has the groups")
        params[roles.group] = advice.group
        cause += "" if kind == advice.kind else f", and {advice.group!r} repeats"
        block = _cross_validated(block, advice.groups)
    elif kind == "time":
        if advice.time is not None and roles.time is not None:
            params[roles.time] = advice.time
            cause += "" if kind == advice.kind else f", and {advice.time!r} has dates"
        section = SplitSection(kind="time", gap=advice.gap)
        if advice.by is not None:
            section = section.model_copy(update={"by": advice.by})
        block = block.model_copy(update={"split": section})
    elif kind == "blocks":
        block = block.model_copy(update={"split": SplitSection(kind="blocks", gap=advice.gap)})
    else:  # a design can spare only one of its points at a time
        is_design = table.design and table.settings_stay_whole
        block = _cross_validated(block, table.clusters, _MOST_FOLDS if is_design else _FOLDS)
    return block.model_copy(update={"params": params}), cause


def _cross_validated(block: DatasetBlock, clusters: int, folds: int = _FOLDS) -> DatasetBlock:
    """So that every row is tested. With a fold for each cluster, one shuffle is like any other."""
    section = SplitSection(kind="kfold", folds=max(min(clusters, folds), 2))
    once = clusters <= folds or folds > _FOLDS
    return block.model_copy(update={"split": section, "repeats": 1 if once else None})


def _bounds(block: DatasetBlock, table: InspectedTable) -> Params:
    is_evident = block.bounds is None and table.evident_bounds != (None, None)
    return {"bounds": list(table.evident_bounds)} if is_evident else {}


def _set_by_cases(block: Mapping[str, Any], tables: Sequence[InspectedTable]) -> Params:
    suited = [case for case in block.get("cases", ()) if any(_suits(case, t) for t in tables)]
    return {key: value for case in suited for key, value in case["set"].items()}


def _suits(block: Mapping[str, Any], table: InspectedTable) -> bool:
    points = table.design.points if table.design else 0
    size = {"rows": table.rows, "features": len(table.features), "design_points": points}
    ranges = block.get("suits", {})
    return all(low <= size[name] <= high for name, (low, high) in ranges.items())
