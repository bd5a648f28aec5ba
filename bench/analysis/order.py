"""The one rule that orders the regressors on a problem, and so names the winner."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.columns import COSTS, excess
from bench.analysis.scores import Scores


@np.errstate(invalid="ignore", over="ignore")  # scores may be infinite
def order(batch: Scores) -> pd.DataFrame:
    """The entrants to which the quantity applies, by their number; each problem's best first.

    Fewest failures come first, so that dropping a hard repeat never pays, and then the best mean.
    To `batch.entrants` it adds `failed` (repeats that failed, were skipped or scored infinitely
    badly) and `rank` (from 1, ties sharing their mean).
    """
    cells, loss = batch.cells, batch.cells["loss"]
    failed = ~cells["ok"] | (cells["value"].notna() & loss.isna())

    # Means over different repeats are compared through those that have the most repeats.
    count = loss.groupby(cells["entrant"]).transform("count")
    least = loss.where(count == count.groupby(cells["draw"]).transform("max"))
    least = least.groupby(cells["draw"]).transform("min")
    measured = least.where(np.isfinite(least) & ~cells["published"] & ~cells["draw"].duplicated())
    level = measured.groupby(cells["problem"]).transform("mean").fillna(0)
    loss = loss.where(cells["published"], excess(loss, least) + level)
    entrants = cells.assign(failed=failed, loss=loss).groupby("entrant")
    table = batch.entrants.assign(
        failed=entrants["failed"].sum(), loss=entrants["loss"].mean().fillna(np.inf)
    )
    # Doing nothing is always cheapest, and that is no achievement.
    table["ranked"] &= ~(table["guesses"] & table["quantity"].isin(COSTS))
    keys = ["problem", "ranked", "failed", "loss"]
    table = table[_applies(cells)].sort_values(keys, ascending=[True, False, True, True])

    before = table[["failed", "loss"]].shift()
    differs = (table["failed"] != before["failed"]) | (excess(table["loss"], before["loss"]) != 0)
    table["rank"] = differs.cumsum().groupby(table["problem"]).rank()
    return table.drop(columns="loss")


def _applies(cells: pd.DataFrame) -> pd.Series[bool]:
    """For each entrant, whether the quantity applies to it.

    One that finished a repeat shows this by having a value. One that finished none is entered,
    and so comes last, unless its regressor never has a value where others do.
    """
    scored = cells["value"].notna()
    contested = cells["problem"].isin(cells["problem"][scored])
    regressor = cells["regressor"]
    exempt = regressor.isin(regressor[cells["ok"] & contested]) & ~regressor.isin(regressor[scored])
    flags = pd.DataFrame({"scored": scored, "ok": cells["ok"], "expected": contested & ~exempt})
    entrants = flags.groupby(cells["entrant"]).any()
    return entrants["scored"] | (entrants["expected"] & ~entrants["ok"])
