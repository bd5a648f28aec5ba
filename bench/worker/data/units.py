"""Which rows must stay on one side of a split. A *setting* is a distinct row of features."""

from collections.abc import Sequence

import numpy as np

from bench.contracts import Array, Feature

FEWEST_SETTINGS = 10
"""With fewer, a fifth of them is a single one, and a model has too few others to learn it from."""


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
