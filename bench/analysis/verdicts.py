"""Each regressor against the best of its problem, on the same rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import COSTS, excess, first_that_holds
from bench.analysis.intervals import ALPHA, estimate, interval, is_constant, mean_scores, pairs
from bench.analysis.order import order
from bench.analysis.rows import Contrast, Gap, TestRows, losses, paired_gap
from bench.analysis.scales import CLOSE, R2
from bench.analysis.scores import Scores

BEST, AS_GOOD, CANNOT_TELL, WORSE = "best", "as good", "cannot tell", "worse"
STEADY_REPEATS = 5
"""Fewer repeats than this do not show that a loss is steady."""
LARGE_RATIO = 2.0
"""A loss by this factor in every repeat is more than splits of one table share by chance."""
DECISIVE_RATIO = 10.0
"""An error or a time so many times another is no equal of it, even if a single row is the cause."""


def against_best(batch: Scores, rows: TestRows | None = None) -> pd.DataFrame:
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
    by_rows = _by_rows(cells, table.assign(as_ratio=as_ratio), rows)
    steady_p = _steady_p(gaps, repeats).mask(table.index.isin(by_rows.index))
    differences = estimate(cells["difference"], cells["entrant"], cells["overlap"]).loc[table.index]
    unpaired = table.index[(gaps["count"] == 0) & (table["count"] > 0)]
    differences.loc[unpaired, list(Gap._fields)] = _unpaired(table, False)
    gaps.loc[unpaired, list(Gap._fields)] = _unpaired(table, as_ratio & table["is_ratio"])
    gaps.loc[by_rows.index, list(Gap._fields)] = by_rows

    forfeits = table["failed"] > table.groupby("problem")["failed"].transform("first")
    least_gap = repeats["least_gap"].mask(
        table.index.isin([*by_rows.index, *unpaired]), gaps["mean"]
    )
    decisive = as_ratio & (least_gap >= np.log(DECISIVE_RATIO))
    p = pd.concat([_t_test_p(gaps), steady_p], axis=1).min(axis=1).fillna(1)
    alpha, beaten = _step_down(p.mask(forfeits | decisive, 0), table["problem"])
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
        logarithms = gaps[["mean"]].join(bounds).where(as_ratio & table["is_ratio"], axis=0)
        ratios = logarithms.apply(np.exp)
    table[["ratio", "ratio_low", "ratio_high"]] = ratios

    in_units = interval(differences, alpha).where(as_ratio, bounds, axis=0)
    is_pooled = table.index.isin(by_rows.index) & ratios["mean"].notna()
    of_ratios = (ratios[["low", "high"]] - 1).mul(best_mean, axis=0)
    table["difference"] = differences["mean"]
    table[["difference_low", "difference_high"]] = in_units.mask(is_pooled, of_ratios, axis=0)
    return table


def _by_rows(cells: pd.DataFrame, table: pd.DataFrame, rows: TestRows | None) -> pd.DataFrame:
    """The `Gap` of each entrant that shares two or more splits of a table with the best."""
    asked = table[table["ranked"] & ~table["quantity"].isin(COSTS)]
    asked = asked[
        (asked["leader"] != asked.index) & (asked["as_ratio"] | (asked["quantity"] != R2))
    ]
    cells = cells[
        cells["entrant"].isin(asked.index) & (cells["overlap"] > 0) & cells["gap"].notna()
    ]
    both, found = cells[["cell", "leaders_cell"]].to_numpy(), {}
    about = asked[["dataset", "quantity", "as_ratio", "root", "sign"]].to_dict("index")
    for entrant, places in cells.groupby("entrant").indices.items():
        if rows is None:
            break
        dataset, metric, as_ratio, root, sign = about[entrant].values()
        own, leaders = both[places].astype(int).T.tolist()
        first, second = (losses(rows, side, metric) for side in (own, leaders)[::sign])
        clusters = [rows.column(cell, "cluster") for cell in own]
        contrast = Contrast(as_ratio, root)
        if gap := paired_gap(first, second, clusters, rows.split(dataset), contrast):
            found[entrant] = gap
    return pd.DataFrame(list(found.values()), list(found), Gap._fields, float)


@np.errstate(all="ignore")
def _unpaired(table: pd.DataFrame, as_ratio: pd.Series[bool] | bool) -> pd.DataFrame:
    """The `Gap` between two means, as where one is published. Each brings its own uncertainty."""
    own = table[list(Gap._fields)]
    best = own.loc[table["leader"]].set_axis(table.index)
    first, second = (t["standard_error"] / np.where(as_ratio, t["mean"], 1) for t in (own, best))
    gap = np.where(as_ratio, np.log(own["mean"] / best["mean"]), (own["mean"] - best["mean"]).abs())
    freedom = np.minimum(own["freedom"], best["freedom"])
    return own.assign(mean=gap, standard_error=np.hypot(first, second), freedom=freedom)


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
        leaders_cell=leaders(cells["cell"]),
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
    return pd.Series(2 * special.stdtr(gaps["freedom"], -t), gaps.index)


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
