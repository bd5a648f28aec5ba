"""Each regressor's error relative to the best, and its fit time, over all the datasets."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import ENTRANT, TIMES, is_ok, undisturbed
from bench.analysis.intervals import t_critical
from bench.analysis.league import MOST_TESTED, League, by_family

RESAMPLES = 10_000
_AT_ONCE = 100
"""All the resamples of 10,000 datasets together would take 1.6 GB."""
FEWEST_RESAMPLED = 5
"""Fewer datasets than this have too few different resamples for an interval."""


def relative_errors(results: pd.DataFrame, league: League) -> pd.DataFrame:
    """For the 50 leaders by a metric that is an error.

    Columns: `regressor`; `ratio low high` (the geometric mean, over the datasets, of its mean error
    over the best's, with a 95% bootstrap interval); `seconds` (the geometric mean of its fit time).
    One that forfeited a dataset has none of these: any error put in its place might be less than
    its own would have been. A dataset on which the best error is 0 has no ratios, and is left out.
    """
    best = league.losses.mask(league.forfeits).min(axis=1)
    complete = league.forfeited[:MOST_TESTED] == 0
    ratios = league.losses[complete.index[complete]].div(best, axis=0)[best > 0]
    logs = by_family(_log(ratios))
    seconds = by_family(_log(_fit_seconds(results, league))).mean()
    table = _bootstrap(logs).assign(ratio=logs.mean(), seconds=seconds)
    with np.errstate(over="ignore"):
        table = table[["ratio", "low", "high", "seconds"]].astype(float).apply(np.exp)
    return table.reindex(complete.index).reset_index(names="regressor")


@np.errstate(divide="ignore")
def _log(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.log(table.to_numpy(float)), table.index, table.columns)


@np.errstate(invalid="ignore")  # a ratio may be infinite
def _bootstrap(values: pd.DataFrame) -> pd.DataFrame:
    """`low high` of each column's mean, by resampling the rows.

    Plain percentiles are too narrow for a dozen rows. These are moved out as far as Student's
    interval is wider than the normal one (Hesterberg's expanded percentiles).
    """
    count = len(values)
    if count < FEWEST_RESAMPLED:
        return pd.DataFrame(np.nan, values.columns, ["low", "high"])
    rng, chances, rows = np.random.default_rng(0), np.full(count, 1 / count), values.to_numpy()
    batches = range(RESAMPLES // _AT_ONCE)
    sums = np.vstack([rng.multinomial(count, chances, _AT_ONCE) @ rows for _ in batches])
    tail = special.ndtr(-np.sqrt(count / (count - 1)) * t_critical(count - 1))
    ends = np.quantile(sums / count, [tail, 1 - tail], axis=0)
    return pd.DataFrame(ends.T, values.columns, ["low", "high"])


def _fit_seconds(results: pd.DataFrame, league: League) -> pd.DataFrame:
    """Mean times on the commonest hardware; none for a regressor that lacks one of them."""
    cells = results[is_ok(results)]
    cells = cells[cells["hardware"].isin(cells["hardware"].mode()[:1])]
    return league.arranged(
        cells.assign(time=undisturbed(cells, TIMES[0])).groupby(ENTRANT)["time"].mean()
    ).dropna(axis=1)
