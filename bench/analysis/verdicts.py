"""Each regressor against the best of its problem, repeat by repeat on the same rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import excess, first_that_holds
from bench.analysis.intervals import ALPHA, estimate, interval, is_constant, mean_scores, pairs
from bench.analysis.order import order
from bench.analysis.scales import CLOSE
from bench.analysis.scores import Scores

BEST, AS_GOOD, CANNOT_TELL, WORSE = "best", "as good", "cannot tell", "worse"
STEADY_REPEATS = 5
"""Fewer repeats than this do not show that a loss is steady."""
LARGE_RATIO = 2.0
"""A loss by this factor in every repeat is more than splits of one table share by chance."""


def against_best(batch: Scores) -> pd.DataFrame:
    """The table of `order`, with each entrant's `mean low high count`, and these:

    `leader` (the best's number); `verdict`; `close` (its estimate is within the margin);
    `paired` (repeats in common with the best); `ratio ratio_low
    ratio_high`; `difference difference_low difference_high`.
    """
    table = order(batch).join(mean_scores(batch))
    table["leader"] = table.index.to_series().groupby(table["problem"]).transform("first")
    cells = _paired(batch, table["leader"])
    gaps = estimate(cells["gap"], cells["entrant"], cells["overlap"]).loc[table.index]
    repeats = _extremes(cells).loc[table.index]
    as_ratio = repeats["as_ratio"]

    forfeits = table["failed"] > table.groupby("problem")["failed"].transform("first")
    steady_p = _steady_p(gaps, repeats)
    p = pd.concat([_t_test_p(gaps), steady_p], axis=1).min(axis=1).fillna(1).mask(forfeits, 0)
    alpha, beaten = _step_down(p, table["problem"])
    bounds = interval(gaps, alpha).mask(is_constant(gaps) & ~(steady_p <= alpha), axis=0)
    # However widely the losses scatter, a steady loser's typical loss is at least its smallest.
    bounds["low"] = bounds["low"].mask(
        (steady_p <= alpha) & ~(bounds["low"] > 0), repeats["least_gap"]
    )

    best_mean = table["leader"].map(table["mean"])
    margin = table["margin"].fillna(CLOSE * best_mean.abs()).mask(as_ratio, np.log1p(CLOSE))
    # A typical ratio near 1 can hide one very bad repeat, which the mean shows.
    mean_is_far = table["is_ratio"] & (table["mean"] > (1 + CLOSE) * best_mean)
    verdicts = {
        BEST: table["leader"] == table.index,
        AS_GOOD: (bounds["high"] <= margin) & ~forfeits,
        WORSE: beaten,
    }
    table = table.assign(
        verdict=first_that_holds(verdicts, CANNOT_TELL),
        close=(gaps["mean"] <= margin) & ~forfeits & ~mean_is_far,
        paired=gaps["count"],
    )
    with np.errstate(over="ignore"):
        ratios = np.exp(gaps[["mean"]].join(bounds).where(as_ratio & table["is_ratio"], axis=0))
    table[["ratio", "ratio_low", "ratio_high"]] = ratios

    differences = estimate(cells["difference"], cells["entrant"], cells["overlap"]).loc[table.index]
    table["difference"] = differences["mean"]
    table[["difference_low", "difference_high"]] = interval(differences, alpha).where(
        as_ratio, bounds, axis=0
    )
    return table


def _paired(batch: Scores, leader: pd.Series[int]) -> pd.DataFrame:
    """The cells, with the `difference` from the best's loss on the same draw, and the `gap`.

    The gap is what is tested: the logarithm of the errors' ratio, or the difference where the
    quantity is no error, or an error of that problem is 0. `own` and `leaders` are its two sides.
    """
    cells, loss = batch.cells, batch.cells["loss"]
    leads = cells["entrant"].isin(leader)

    def leaders(values: pd.Series[float]) -> pd.Series[float]:
        return values.where(leads).groupby(cells["draw"]).transform("first")

    error = cells["error"].where(loss.notna())
    as_ratio = error.groupby(cells["problem"]).transform("min") > 0
    own = error.where(as_ratio, loss)
    best = leaders(own)
    gap = excess(own, best)
    with np.errstate(divide="ignore"):
        log_ratio = np.log((own / best).where(as_ratio))
    return cells.assign(
        difference=excess(loss, leaders(loss)),
        gap=gap.mask(as_ratio & (gap != 0), log_ratio),
        own=own.where(gap.notna()),
        leaders=best.where(gap.notna()),
        as_ratio=as_ratio,
    )


def _extremes(cells: pd.DataFrame) -> pd.DataFrame:
    """By entrant: `as_ratio`, `least_gap`, and `apart`: no repeat reaches any of the best's."""
    entrants = cells.groupby("entrant")
    return pd.DataFrame(
        {
            "as_ratio": entrants["as_ratio"].any(),
            "least_gap": entrants["gap"].min(),
            "apart": excess(entrants["own"].min(), entrants["leaders"].max()) > 0,
        }
    )


def _t_test_p(gaps: pd.DataFrame) -> pd.Series[float]:
    t = (gaps["mean"] / gaps["standard_error"]).where((gaps["mean"] > 0) & ~is_constant(gaps))
    return pd.Series(2 * special.stdtr(gaps["count"] - 1, -t), gaps.index)


def _steady_p(gaps: pd.DataFrame, repeats: pd.DataFrame) -> pd.Series[float]:
    """The chance that one of two equals loses all k repeats as clearly; NaN where it did not.

    The t test misses these: a few huge losses swell its scatter, and equal losses have none.
    - By the same amount each time: 2 / 4ᵏ, as two like scores differ so with chance ¼ at most.
    - Its best repeat is worse than the best's worst: 2 / C(2k, k), the rank-sum test.
    - By a large factor each time: 2 / 2ᵏ, the sign test.
    """
    k = gaps["count"].astype(float)
    large = repeats["as_ratio"] & (repeats["least_gap"] >= np.log(LARGE_RATIO))
    p = np.select(
        [is_constant(gaps), repeats["apart"], large],
        [2 * 0.25**k, 2 / special.binom(2 * k, k), 2 * 0.5**k],
        np.nan,
    )
    return pd.Series(p, gaps.index).where((k >= STEADY_REPEATS) & (repeats["least_gap"] > 0))


def _step_down(
    p: pd.Series[float], problem: pd.Series[int]
) -> tuple[pd.Series[float], pd.Series[bool]]:
    """Each entrant's share of α, and whether it is beaten.

    The data chose the best, so any pair might have been tested, and α is shared among them all.
    The clearest loser is tested first. Once it is out, fewer pairs are left to share α, so that
    hopeless entrants do not make it harder to tell the good ones apart.
    """
    rising = p.sort_values(kind="stable")
    contests = rising.groupby(problem)
    entrants = contests.transform("size")
    passes = rising <= ALPHA / pairs(entrants - contests.cumcount())
    beaten = passes.groupby(problem).cummin()
    out_before = beaten.groupby(problem).cumsum() - beaten.astype(int)
    alpha = pd.Series(ALPHA / pairs(entrants - out_before), rising.index)
    return alpha.loc[p.index], beaten.loc[p.index]
