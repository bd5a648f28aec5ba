"""Scores pooled over all the test rows of an entrant's repeats."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.columns import PROBLEM, excess, is_ok, numbered, numbers


def baseline_error(results: pd.DataFrame) -> pd.Series[float]:
    """Each cell's mean squared test error of guessing the training mean.

    An older run did not record it, but may have had the regressor `mean` on the same rows.
    """
    if (recorded := numbers(results, "baseline_error")).notna().any():
        return recorded
    of_mean = numbers(results, "rmse").where(results["regressor"] == "mean") ** 2
    return of_mean.groupby(numbered(results, [*PROBLEM, "repeat"])).transform("first")


def squared_errors(results: pd.DataFrame) -> pd.DataFrame:
    """Each `ok` cell's mean squared test error: of the `model`, and of the `baseline`.

    Where an older run has no baseline, its R² gives their ratio, against the test rows' own mean.
    """
    model, baseline = numbers(results, "squared_error"), baseline_error(results)
    if model.isna().all():
        unexplained = 1 - numbers(results, "explained").fillna(numbers(results, "r2"))
        model = (numbers(results, "rmse") ** 2).where(baseline.notna(), unexplained)
        baseline = baseline.fillna(1.0)
    model = model.mask(excess(model, baseline) == 0, baseline)
    known = is_ok(results) & model.notna() & baseline.notna()
    return pd.DataFrame({"model": model.where(known), "baseline": baseline.where(known)})


def guesses(results: pd.DataFrame) -> pd.Series[bool]:
    """For each cell, whether its regressor never does more than guess the training mean."""
    errors, regressor = squared_errors(results), results["regressor"]
    is_guess = (errors["model"] == errors["baseline"])[errors["model"].notna()]
    always = is_guess.groupby(regressor).all()
    return regressor.isin(always.index[always])


@np.errstate(invalid="ignore", over="ignore")  # scores may be infinite
def pooled(
    values: pd.Series[float], rows: pd.Series[float], entrant: pd.Series[int], root: bool
) -> pd.Series[float]:
    """A value for each cell, such that an entrant's mean is its score on all their rows together.

    They are that score's linearisation, so their scatter gives its interval as for any mean.
    """
    rows = rows.where(values.notna())
    weight = rows / rows.groupby(entrant).transform("mean")
    means = values**2 if root else values
    whole = (weight * means).groupby(entrant).transform("mean")
    moves = weight * (means - whole)
    linear = whole**0.5 + moves / (2 * whole**0.5) if root else whole + moves
    return linear.where(np.isfinite(linear), values)


def pooled_r2(results: pd.DataFrame, entrant: pd.Series[int]) -> pd.Series[float]:
    """As `pooled_skill`, against the variance of the tested targets: in a table, of them all.

    A folder of format 1 does not know that variance, and gets the skill.
    """
    own, rows = numbers(results, "test_mean").where(is_ok(results)), numbers(results, "n_test")
    centre = pooled(own, rows, entrant, root=False).groupby(entrant).transform("mean")
    between = ((own - centre) ** 2).where(numbers(results, "overlap") > 0, 0)
    return pooled_skill(results, entrant, numbers(results, "test_variance") + between)


def pooled_skill(
    results: pd.DataFrame, entrant: pd.Series[int], against: pd.Series[float] | None = None
) -> pd.Series[float]:
    """A value for each cell, such that an entrant's mean is its skill, 1 - Σ model / Σ baseline.

    A mean of each split's own R² would be ruled by the split whose few test rows vary least. These
    values are the ratio's linearisation, so their scatter gives its interval as for any mean:

        1 - r - (model - r · baseline) / mean(baseline),  r = Σ model / Σ baseline
    """
    errors = squared_errors(results)
    if against is not None:
        errors["baseline"] = against.fillna(errors["baseline"]).where(errors["model"].notna())
    sums = errors.mul(numbers(results, "n_test").fillna(1), axis=0)
    means = sums.groupby(entrant).transform("mean")
    baseline = means["baseline"].where(means["baseline"] > 0)
    ratio = means["model"] / baseline
    deviation = (sums["model"] - ratio * sums["baseline"]) / baseline
    # An infinite error leaves no deviation, but must still give an infinitely bad skill.
    return (1 - ratio - deviation.where(ratio < np.inf, 0)).where(sums["model"].notna())
