"""Refusing a suite that is too large, by arithmetic alone, before anything is expanded."""

from collections import Counter
from collections.abc import Sequence

from bench.contracts import InputError
from bench.plan.blocks import Located, combinations
from bench.plan.splits import repeats_of
from bench.protocol.recipes import SIZES
from bench.suite.schema import (
    MAX_TUNE_CANDIDATES,
    DatasetBlock,
    RangeSection,
    RegressorBlock,
    Suite,
)
from bench.support import machine
from bench.support.messages import unknown

MAX_CELLS = 1_000_000
_COPIES = 3  # as drawn, as prepared, and as lent to the regressor


def check_size(
    suite: Suite,
    datasets: Sequence[Located[DatasetBlock]],
    regressors: Sequence[Located[RegressorBlock]],
) -> None:
    cells, grids = 0, Counter[str]()
    for regressor in regressors:
        grids[regressor.label] += combinations(regressor.block.grid)
    for source in datasets:
        points = sum(len(values) for values in source.block.sweep.values()) or 1
        chosen = source.block.regressors or grids
        if strange := [label for label in chosen if label not in grids]:
            raise source.error(unknown("regressor", strange[0], grids), "regressors")
        draws = combinations(source.block.grid) * points * repeats_of(source)
        cells += draws * sum(grids[label] for label in set(chosen))
        _check_asked_sizes(source)
    if (cells := cells * len(set(suite.settings.limits.threads))) > MAX_CELLS:
        count = f"{cells:,}" if cells < 10**30 else "over 10^30"
        raise InputError(f"{suite.origin}: this makes {count} cells; the limit is {MAX_CELLS:,}")
    for regressor in regressors:
        _check_search(regressor)


def check_memory(source: Located[DatasetBlock], rows: int, columns: int) -> None:
    if (needed := _COPIES * 8 * rows * columns) > machine.memory_mb() * 1e6:
        raise source.error(
            f"{rows:,} rows by {columns:,} features need {-(-needed // 10**9):,} GB, "
            f"and there are {machine.memory_mb() / 1000:.1f} GB here"
        )


def _check_search(source: Located[RegressorBlock]) -> None:
    block = source.block
    for key in ("trials", "tune_metric"):
        if getattr(block, key) and not block.tune:
            raise source.error("this is for `tune`, which this block does not have", key)
    if block.trials:
        return
    for name, values in block.tune.items():
        if isinstance(values, RangeSection):
            raise source.error("a range needs `trials`, the number of values to draw", "tune", name)
    if combinations(source.choices["tune"]) > MAX_TUNE_CANDIDATES:
        problem = f"the limit is {MAX_TUNE_CANDIDATES:,} combinations; `trials` tries only some"
        raise source.error(problem, "tune")


def _check_asked_sizes(source: Located[DatasetBlock]) -> None:
    """Before a plugin can try to allocate them."""
    params = source.block.params
    given = {name: [value] for name, value in params.items()}
    for section, choices in {"params": given, **source.choices}.items():
        for name in (*SIZES, "m"):
            for value in choices.get(name, ()):
                least = 2 if name == "n" else 1
                if name != "m" and (type(value) is not int or value < least):
                    problem = f"expected a whole number of {least} or more, not {value!r}"
                    raise source.error(problem, section, name)
                sizes = {k: v for k, v in {**params, name: value}.items() if type(v) is int}
                check_memory(source, sizes.get("n", 2) + sizes.get("n_test", 1), sizes.get("m", 1))
