"""Which rows train and which test."""

from dataclasses import dataclass

import numpy as np

from bench.contracts import Array, InputError
from bench.protocol.arrays import Folds
from bench.protocol.recipes import MOST_TESTED_IN_TIME, SIZES, DataRecipe, Split
from bench.worker.seeds import stream

_INNER_FOLDS = 5


@dataclass(frozen=True)
class Rows:
    """What a split may know of each row."""

    numbers: Array
    """Its place in the table as read, from 0."""
    units: Array
    """Rows of one unit (a group, or rows with equal features) stay on one side."""
    times: Array
    """A split in time leaves out a row that has none."""

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(self.numbers[chosen], self.units[chosen], self.times[chosen])


def table_rows(rows: Rows, recipe: DataRecipe, repeat: int) -> tuple[Array, Array]:
    """A table's split, thinned at random where the suite gives or limits its sizes."""
    sides = split_rows(rows, recipe.split, recipe.seed, repeat)
    share = min(1.0, (recipe.split.max_rows or np.inf) / len(rows.numbers))
    thinned = []
    limits = (2, np.inf), (1, recipe.split.max_test_rows or np.inf)
    for size, side, (least, most) in zip(SIZES, sides, limits, strict=True):
        wanted = min(recipe.params.get(size, max(round(share * len(side)), least)), most)
        if wanted > len(side):
            raise InputError(
                f"{size} is {wanted:,}, but the split has only {len(side):,} such rows"
            )
        if wanted < len(side):
            side = np.sort(stream(recipe.seed, repeat, size).permutation(side)[:wanted])
        thinned.append(side)
    return thinned[0], thinned[1]


def split_rows(rows: Rows, split: Split, seed: int, repeat: int) -> tuple[Array, Array]:
    """The training and the test rows of one repeat, as ascending indices."""
    if split.all_train:  # one row is predicted all the same, to see that it can be
        return np.arange(len(rows.numbers)), np.arange(1)
    if split.test_rows is not None:
        test = np.isin(rows.numbers, split.test_rows)
    elif split.kind == "time":
        return _checked(*_forward(rows, split.tested_in_time, split.folds, repeat, split.gap))
    elif split.kind == "kfold":
        shuffle, fold = divmod(repeat, split.folds)
        test = _folds(rows.units, split.folds, stream(seed, shuffle, "split")) == fold
    else:
        test = _hold_out(rows.units, split.test_fraction, stream(seed, repeat, "split"))
    return _checked(~test, test)


def inner_splits(rows: Rows, in_time: bool, rng: np.random.Generator, gap: int = 0) -> Folds:
    """Cross-validation within training rows, under the same rules as the split around it."""
    if in_time:
        masks = [
            _forward(rows, MOST_TESTED_IN_TIME, _INNER_FOLDS, block, gap)
            for block in range(_INNER_FOLDS)
        ]
    else:
        fold = _folds(rows.units, _INNER_FOLDS, rng)
        masks = [(fold != k, fold == k) for k in range(_INNER_FOLDS)]
    usable = [_checked(train, test) for train, test in masks if train.sum() >= 2 and test.any()]
    if not usable:
        raise InputError("the training rows are too few, or in too few groups, to cross-validate")
    return usable


def _shuffled(units: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each row's unit's place in a random order, and the sizes of the units in that order."""
    distinct, unit = np.unique(units, return_inverse=True)
    place = rng.permutation(len(distinct))[unit]
    return place, np.bincount(place)


def _hold_out(units: Array, fraction: float, rng: np.random.Generator) -> Array:
    place, sizes = _shuffled(units, rng)
    if len(sizes) < 2:
        raise InputError("all the rows are identical or in one group, so none can be held out")
    last_tested = np.abs(np.cumsum(sizes)[:-1] - fraction * len(units)).argmin()
    return np.asarray(place <= last_tested)


def _folds(units: Array, folds: int, rng: np.random.Generator) -> Array:
    return _shuffled(units, rng)[0] % folds


def _forward(rows: Rows, tested: float, blocks: int, block: int, gap: int) -> tuple[Array, Array]:
    """Test on one of successive blocks at the end, and train on the rows before it.

    Training leaves out the last `gap` of those, and any that shares a unit with a test row.
    """
    times = rows.times
    known = np.sort(times[~np.isnan(times)])
    edges = np.append(known, np.inf)
    start, end = (round(len(known) * (1 - tested * (1 - k / blocks))) for k in (block, block + 1))
    test = (times >= edges[start]) & (times < edges[end])
    return (times < edges[max(0, start - gap)]) & ~np.isin(rows.units, rows.units[test]), test


def _checked(train: Array, test: Array) -> tuple[Array, Array]:
    if train.sum() < 2 or not test.any():
        raise InputError(
            f"this split leaves {train.sum()} training and {test.sum()} test rows; it needs at "
            "least 2 and 1, so use more rows or groups, or fewer folds or repeats"
        )
    return np.flatnonzero(train), np.flatnonzero(test)
