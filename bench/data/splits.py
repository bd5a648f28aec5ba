"""Which rows train and which test, and which must stay on one side.

A *design point* is a distinct row of features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bench.contracts import Array, Feature, InputError
from bench.protocol.recipes import MOST_TESTED_IN_TIME, SIZES, DataRecipe, Split
from bench.support.seeds import stream

Folds: TypeAlias = Sequence[tuple[Array, Array]]
"""For each fold of a cross-validation, its training rows and its held-out rows."""

FEWEST_SETTINGS = 10
"""With fewer, a fifth of them is a single one, and a model has too few others to learn it from."""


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
    elif split.in_order:
        return _checked(*_block(rows, split, repeat))
    elif split.kind == "kfold":
        shuffle, fold = divmod(repeat, split.folds)
        test = _folds(rows.units, split.folds, stream(seed, shuffle, "split")) == fold
    else:
        test = _hold_out(rows.units, split.test_fraction, stream(seed, repeat, "split"))
    return _checked(~test, test)


def inner_splits(rows: Rows, outer: Split, rng: np.random.Generator, count: int = 5) -> Folds:
    """Cross-validation within training rows, under the same rules as the split around it."""
    if outer.in_order:
        inner = Split(outer.kind, MOST_TESTED_IN_TIME, count, gap=outer.gap)
        masks = [_block(rows, inner, block) for block in range(count)]
    else:
        fold = _folds(rows.units, count, rng)
        masks = [(fold != k, fold == k) for k in range(count)]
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


def _block(rows: Rows, split: Split, block: int) -> tuple[Array, Array]:
    """Test on one of successive blocks. In time they lie at the end, and only earlier rows train.

    Training leaves out `gap` rows beside the block, and any that shares a unit with a test row.
    """
    times, (edges, cuts) = rows.times, _cuts(rows, split)
    start, end = cuts.take([block, block + 1], mode="clip")  # past the last, a block is empty
    test = (times >= edges[start]) & (times < edges[end])
    train = times < edges[max(0, start - split.gap)]
    if split.kind == "blocks":
        train |= times >= edges.take(end + split.gap, mode="clip")
    return train & ~np.isin(rows.units, rows.units[test]), test


def block_count(rows: Rows, split: Split) -> int:
    """Fewer than `folds` where many rows share a time, since those stay together."""
    return len(_cuts(rows, split)[1]) - 1


def _cuts(rows: Rows, split: Split) -> tuple[Array, Array]:
    """The times in order, then infinity; and the places in that list that bound the blocks."""
    edges = np.append(np.sort(rows.times[~np.isnan(rows.times)]), np.inf)
    tested = split.tested_in_time if split.kind == "time" else 1
    shares = 1 - tested * (1 - np.arange(split.folds + 1) / split.folds)
    cuts = np.round((len(edges) - 1) * shares).astype(int)
    if split.kind == "time":  # nothing could train for the very first time
        cuts = cuts.clip(min(edges.searchsorted(edges[0], "right"), len(edges) - 1))
    return edges, cuts[np.unique(edges[cuts], return_index=True)[1]]


def _checked(train: Array, test: Array) -> tuple[Array, Array]:
    if train.sum() < 2 or not test.any():
        raise InputError(
            f"this split leaves {train.sum()} training and {test.sum()} test rows; it needs at "
            "least 2 and 1, so use more rows or groups, or fewer folds or repeats"
        )
    return np.flatnonzero(train), np.flatnonzero(test)


def first_equal(X: Array) -> Array:
    """For each row, the first row that equals it."""
    rows = np.nan_to_num(X + 0.0, nan=np.inf)  # one NaN, and one 0
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
    return np.asarray(first[inverse], np.int64)


def joined_by_settings(units: Array, settings: Array, features: Sequence[Feature]) -> Array:
    """Units that share a setting as one, if enough are left to split; else the `units` as given."""
    # SciPy is slow to load, and generated data does not need it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if len(features) == 1 and features[0].levels is not None:
        return units  # nothing could be known of a level that was held out
    if (units == units[settings]).all():
        return units
    distinct, unit = np.unique(units, return_inverse=True)
    links = coo_array((np.ones(len(unit), bool), (unit, unit[settings])), (len(distinct),) * 2)
    joined = connected_components(links, directed=False)[1][unit]
    return np.asarray(joined, np.int64) if can_be_split(joined, FEWEST_SETTINGS) else units


def units_in_time(settings: Array, times: Array) -> Array:
    """The settings, if they can be kept whole in a split by time; else each row on its own.

    They cannot if most early rows recur later, as weekdays and hours do: little would be left to
    train on.
    """
    is_early = times < np.nanmedian(times)
    recurring = np.isin(settings[is_early], settings[times >= np.nanmedian(times)])
    stay_whole = can_be_split(settings, FEWEST_SETTINGS) and 2 * recurring.sum() <= len(recurring)
    return settings if stay_whole else np.arange(len(settings))


def can_be_split(units: Array, fewest: int) -> bool:
    """Whether there are so many units, and none has most of the rows."""
    sizes = np.unique(units, return_counts=True)[1]
    return len(sizes) >= fewest and bool(2 * sizes.max() <= len(units))
