"""Each feature's relevance over the repeats, and whether it can be told from a decoy."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.buckets import Buckets, divide
from bench.analysis.columns import ENTRANT, choose, labels, numbers, stack
from bench.analysis.intervals import ALPHA, mean_interval
from bench.contracts import Array

MATTERS, LIKE_A_DECOY, TOO_FEW = "matters", "cannot be told from a decoy", "too few repeats"
COLUMNS = (
    *(*ENTRANT, "feature", "decoy", "count", "native", "effect", "low", "high", "truth"),
    *("stability", "group", "group_effect", "decoy_level", "above_decoys", "verdict", "note"),
)

MAJORITY = 0.75
"""The share of repeats in which a feature must exceed the decoys' level."""
NEGLIGIBLE = 1e-4
"""Below this share, an effect reflects an optimiser's bounds and tolerances, not the data."""
CHI_SQUARED_95 = 3.84


def feature_summary(relevance: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """One row for each dataset, point, regressor and feature, decoys included.

    Columns: `dataset point regressor feature decoy`; `count` (repeats); the means `native`,
    `effect` (with its 95% interval `low high`) and `truth`; `stability` (the share of repeats that
    selected it); `group` and the mean `group_effect`; `decoy_level` (the effect that it would stay
    under, were it irrelevant); `above_decoys` (the share of repeats in which it, or its group,
    exceeded its level); `verdict` ("matters", "cannot be told from a decoy" or "too few repeats";
    "" for a decoy, and without decoys or effects); `note` (set when the model predicts no better
    than the mean).
    """
    if relevance.empty:
        return stack([], COLUMNS)
    cell = pd.Index(results["cell"]).get_indexer(pd.Index(relevance["cell"]))
    models = Buckets.by(*(results[name] for name in ENTRANT))
    model_rows = Buckets(models.codes[cell], models.size)
    decoy = relevance["decoy"].to_numpy(dtype=bool)
    features = Buckets.by(model_rows.codes, relevance["feature"], decoy)
    model = model_rows.codes[features.first]
    keys = labels(relevance, (*ENTRANT, "feature", "group"), features.first)

    effect, group_effect = numbers(relevance, "effect"), numbers(relevance, "group_effect")
    draws, level = _decoy_level(model_rows, np.where(decoy, effect, np.nan))
    # A category fits noise with each of its levels, which decoys of other columns do not show.
    freedom = np.fmax(numbers(relevance, "levels")[features.first] - 1, 1)
    chance = freedom * _chance_level(results, models)[model]
    level = np.maximum(level[model], np.maximum(chance, NEGLIGIBLE))

    # k irrelevant features together gather k features' worth of chance effect.
    groups = Buckets.by(model, keys["group"])
    members = groups.count()[groups.codes][features.codes]
    evidence = np.where(np.isnan(group_effect), effect, group_effect / members)
    measured = features.count(~np.isnan(evidence))
    above = divide(features.count(evidence > level[features.codes]), measured)

    judged = ~decoy[features.first] & (draws[model] > 0) & (measured > 0)
    no_skill = np.isinf(chance)
    verdicts = {"": ~judged, TOO_FEW: np.isnan(level), MATTERS: above >= MAJORITY}
    _, mean, low, high = mean_interval(features, effect, numbers(results, "overlap")[cell])
    columns = keys | {
        "decoy": decoy[features.first],
        "count": features.count(),
        "native": features.mean(numbers(relevance, "native")),
        "effect": mean,
        "low": np.clip(low, 0, 1),
        "high": np.clip(high, 0, 1),
        "truth": features.mean(numbers(relevance, "truth")),
        "stability": features.mean(numbers(relevance, "selected")),
        "group_effect": features.mean(group_effect),
        "decoy_level": np.minimum(level, 1.0),
        "above_decoys": np.where(np.isnan(level), np.nan, above),
        "verdict": choose(verdicts, LIKE_A_DECOY),
        "note": choose({"the model predicts no better than the mean": no_skill}),
    }
    return stack([columns], COLUMNS)


def _decoy_level(models: Buckets, decoy_effects: Array) -> tuple[Array, Array]:
    """Each model's number of decoy effects, and the level that one more exceeds with chance ≤ α.

    An irrelevant column keeps its chance correlation in every split of a table, so all its repeats
    may amount to one draw. Decoys are shuffled afresh, so theirs are many. One more draw exceeds
    the j-th largest of n with probability j / (n + 1); under 19 draws, no j is small enough.
    """
    draws = models.count(~np.isnan(decoy_effects))
    largest = np.floor(ALPHA * (draws + 1)).astype(int)
    return draws, models.nth_smallest(decoy_effects, draws - largest)


def _chance_level(results: pd.DataFrame, models: Buckets) -> Array:
    """The share that noise alone lends a feature in a least-squares fit: χ² (1 - R²) / (n R²).

    It stands in where a sparse model has pruned every decoy, and is infinite for R² ≤ 0.
    """
    explained = np.maximum(models.median(numbers(results, "explained")), 0.0)
    rows = models.mean(numbers(results, "n"))
    level = divide(CHI_SQUARED_95 * (1 - explained), rows * explained)
    return np.where(np.isnan(level), 0.0, level)
