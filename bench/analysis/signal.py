"""Is there any signal? Each regressor against predicting the training mean."""

from __future__ import annotations

import pandas as pd
from scipy import special

from bench.analysis.columns import ENTRANT, PROBLEM, combined, first_that_holds, numbered, numbers
from bench.analysis.intervals import ALPHA, estimate, interval
from bench.analysis.skill import baseline_error, pooled_skill
from bench.analysis.verdicts import CANNOT_TELL

YES, NO = "yes", "no"
COLUMNS = (*ENTRANT, "skill", "low", "high", "chance", "rmse", "baseline_rmse", "count", "verdict")


def signal(results: pd.DataFrame) -> pd.DataFrame:
    """Whether each regressor predicts better than the mean of its training targets.

    Columns: `dataset point regressor`; `skill low high` (R² pooled over the repeats, with its 95%
    interval); `chance` (the skill that the luckiest regressor might have without any signal);
    `rmse` and `baseline_rmse` (of guessing the training mean), both averaged over the repeats;
    `count` (repeats); `verdict` ("yes" where `low` is above 0 and `skill` above `chance`; "cannot
    tell" with one repeat; else "no"). The verdict allows for picking the regressor by its score.
    Where there is a `latest_error`, `low` must also be above the skill of that guess.
    A regressor without a skill, as on a constant target, has no row.
    """
    results = results.reset_index(drop=True)
    entrant = numbered(results, ENTRANT)
    overlap = numbers(results, "overlap").fillna(0)
    skills = estimate(pooled_skill(results, entrant), entrant, overlap)
    table = results.loc[~entrant.duplicated(), ENTRANT].reset_index(drop=True)
    table = table.join([skills.rename(columns={"mean": "skill"}), interval(skills).clip(upper=1)])

    rmse = (numbers(results, "squared_error") ** 0.5).fillna(numbers(results, "rmse"))
    table["rmse"] = rmse.groupby(entrant).mean()
    baseline = baseline_error(results)
    table["baseline_rmse"] = (baseline**0.5).groupby(entrant).mean()

    rows = numbers(results, "n_test").groupby(entrant).mean()
    independent_rows = rows / (1 / table["count"] + overlap.groupby(entrant).mean())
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


def _chance_skill(rows: pd.Series[float], regressors: pd.Series[int]) -> pd.Series[float]:
    """The skill that any of so many regressors reaches on pure noise with chance α at most.

    Predictions of variance v, in units of the target's, have a skill of -v ± 2 √(v / rows). That
    reaches s most easily for v = s, where it is √(s · rows) deviations away. So s = z² / rows.
    """
    z = -special.ndtri(ALPHA / regressors.to_numpy(dtype=float))
    return pd.Series(z**2, rows.index) / rows
