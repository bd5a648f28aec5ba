"""Is there any signal? Each regressor against predicting the training mean."""

from __future__ import annotations

import math
from typing import cast

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import (
    ENTRANT,
    PROBLEM,
    combined,
    first_that_holds,
    is_ok,
    numbered,
    numbers,
)
from bench.analysis.intervals import ALPHA, estimate, interval, t_critical
from bench.analysis.rows import Contrast, TestRows, paired_gap, squared_errors
from bench.analysis.skill import baseline_error, pooled, pooled_r2, pooled_skill
from bench.analysis.verdicts import CANNOT_TELL
from bench.contracts import Array

YES, NO = "yes", "no"
COLUMNS = (
    *ENTRANT,
    "skill",
    "low",
    "high",
    "chance",
    "rmse",
    "baseline_rmse",
    "count",
    "verdict",
    "r2",
    "r2_low",
    "r2_high",
)


def signal(results: pd.DataFrame, rows: TestRows | None = None) -> pd.DataFrame:
    """Whether each regressor predicts better than the mean of its training targets.

    Columns: `dataset point regressor`; `skill low high` (R² against that guess, pooled over the
    repeats, with its 95% interval, which comes from a table's `rows` if they are given); `chance`
    (the skill that the luckiest regressor might have without any signal); `rmse` and
    `baseline_rmse` (of guessing the training mean); `count` (repeats); `verdict` ("yes" where `low`
    is above 0 and `skill` above `chance`; "cannot tell" with one repeat; else "no"). The verdict
    allows for picking the regressor by its score.
    `r2 r2_low r2_high` are against the variance of the tested targets.
    Where there is a `latest_error`, `low` must also be above the skill of that guess.
    A regressor without a skill, as on a constant target, has no row.
    """
    results = results.reset_index(drop=True)
    entrant = numbered(results, ENTRANT)
    overlap = numbers(results, "overlap").fillna(0)
    skills = estimate(pooled_skill(results, entrant), entrant, overlap)
    table = results.loc[~entrant.duplicated(), ENTRANT].reset_index(drop=True)
    table = table.join([skills.rename(columns={"mean": "skill"}), interval(skills).clip(upper=1)])

    if rows and (by_rows := _intervals(results, entrant, rows)):
        table.update(pd.DataFrame.from_dict(by_rows, "index", columns=["low", "high"]))

    r2 = estimate(pooled_r2(results, entrant), entrant, overlap)
    table[["r2", "r2_low", "r2_high"]] = r2[["mean"]].join(interval(r2).clip(upper=1))

    model = numbers(results, "squared_error").fillna(numbers(results, "rmse") ** 2)
    baseline, tested = baseline_error(results), numbers(results, "n_test")
    for name, squares in (("rmse", model), ("baseline_rmse", baseline)):
        over_rows = pooled(squares**0.5, tested, entrant, root=True)
        table[name] = over_rows.where(overlap > 0, squares**0.5).groupby(entrant).mean()

    independent_rows = tested.groupby(entrant).mean() / (
        1 / table["count"] + overlap.groupby(entrant).mean()
    )
    table = table[table["count"] > 0]
    regressors = table.groupby(numbered(table, PROBLEM))["count"].transform("size")
    table = table.assign(chance=_chance_skill(independent_rows.loc[table.index], regressors))
    # Where the target drifts, a model can follow its latest level by any column that drifts too.
    latest = numbers(results, "latest_error").groupby(entrant).mean()
    of_latest = 1 - latest / baseline.groupby(entrant).mean()
    to_beat = of_latest.clip(lower=0).fillna(0).loc[table.index]
    verdicts = {
        CANNOT_TELL: table["count"] < 2,
        YES: (table["low"] > to_beat) & ~(table["skill"] <= table["chance"]),
    }
    return combined([table.assign(verdict=first_that_holds(verdicts, NO))], COLUMNS)


def _intervals(results: pd.DataFrame, entrant: pd.Series[int], rows: TestRows) -> dict[int, Array]:
    """Of the skill, for each entrant with two or more splits of a table."""
    guess = numbers(results, "training_mean")
    is_split = is_ok(results) & (numbers(results, "overlap") > 0) & guess.notna()
    cells, found = results.assign(guess=guess)[is_split], {}
    columns = cells.reindex(columns=["dataset", "cell", "guess"]).to_numpy()
    for number, places in cells.groupby(entrant).indices.items():
        datasets, own, means = columns[places].T
        gap = len(own) > 1 and paired_gap(
            [squared_errors(rows, cell) for cell in own],
            [squared_errors(rows, cell, mean) for cell, mean in zip(own, means, strict=True)],
            [rows.column(cell, "cluster") for cell in own],
            rows.split(datasets[0]),
            Contrast(as_ratio=True),
        )
        if gap and math.isfinite(gap.mean):
            half = gap.standard_error * t_critical(gap.freedom)
            with np.errstate(over="ignore"):
                found[cast(int, number)] = -np.expm1([gap.mean + half, gap.mean - half])
    return found


def _chance_skill(rows: pd.Series[float], regressors: pd.Series[int]) -> pd.Series[float]:
    """The skill that any of so many regressors reaches on pure noise with chance α at most.

    Predictions of variance v, in units of the target's, have a skill of -v ± 2 √(v / rows). That
    reaches s most easily for v = s, where it is √(s · rows) deviations away. So s = z² / rows.
    """
    z = -special.ndtri(ALPHA / regressors.to_numpy(dtype=float))
    return pd.Series(z**2, rows.index) / rows
