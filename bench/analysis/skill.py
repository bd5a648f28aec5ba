"""R² pooled over the repeats, against predicting the training mean."""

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


def pooled_skill(results: pd.DataFrame, entrant: pd.Series[int]) -> pd.Series[float]:
    """A value for each cell, such that an entrant's mean is its skill, 1 - Σ model / Σ baseline.

    A mean of each split's own R² would be ruled by the split whose few test rows vary least. These
    values are the ratio's linearisation, so their scatter gives its interval as for any mean:

        1 - r - (model - r · baseline) / mean(baseline),  r = Σ model / Σ baseline
    """
    sums = squared_errors(results).mul(numbers(results, "n_test").fillna(1), axis=0)
    means = sums.groupby(entrant).transform("mean")
    baseline = means["baseline"].where(means["baseline"] > 0)
    ratio = means["model"] / baseline
    deviation = (sums["model"] - ratio * sums["baseline"]) / baseline
    # An infinite error leaves no deviation, but must still give an infinitely bad skill.
    return (1 - ratio - deviation.where(ratio < np.inf, 0)).where(sums["model"].notna())
