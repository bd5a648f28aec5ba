"""Each feature's relevance over the repeats, and whether it can be told from a decoy."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import ENTRANT, combined, first_that_holds, numbered, numbers
from bench.analysis.intervals import ALPHA, estimate, interval
from bench.analysis.skill import pooled_skill

MATTERS, GROUP_MATTERS = "matters", "group matters"
LIKE_A_DECOY, TOO_FEW = "cannot be told from a decoy", "too few repeats"
COLUMNS = (
    *(*ENTRANT, "feature", "decoy", "count", "native", "effect", "low", "high", "truth"),
    *("stability", "group", "group_effect", "decoy_level", "above_decoys", "verdict", "note"),
)

MAJORITY = 0.75
"""The share of repeats in which a feature must exceed the decoys' level."""
NEGLIGIBLE = 1e-4
"""Below this share, an effect reflects an optimiser's bounds and tolerances, not the data."""


def feature_summary(relevance: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """One row for each dataset, point, regressor and feature, decoys included.

    Columns: `dataset point regressor feature decoy`; `count` (repeats); the means `native`,
    `effect` (with its 95% interval `low high`) and `truth`; `stability` (the share of repeats that
    selected it); `group` and the mean `group_effect`; `decoy_level` (the effect that it would stay
    under, were it irrelevant); `above_decoys` (the share of repeats in which it exceeded that);
    `verdict` ("matters", "group matters", "cannot be told from a decoy" or "too few repeats";
    "" for a decoy, and without decoys or effects); `note` (set when the model predicts no better
    than the mean).
    """
    if relevance.empty:
        return combined([], COLUMNS)
    results = results.reset_index(drop=True)
    results = results.assign(model=numbered(results, ENTRANT))
    rows = _rows(relevance, results)
    feature = numbered(rows, ["model", "feature", "decoy"])
    table = rows.loc[~feature.duplicated(), [*ENTRANT, "model", "feature", "decoy", "group"]]
    table = table.reset_index(drop=True)
    averaged = ["native", "truth", "stability", "group_effect", "freedom"]
    effects = estimate(rows["effect"], feature, rows["overlap"])
    table = table.join([rows.groupby(feature)[averaged].mean(), interval(effects).clip(0, 1)])
    table = table.assign(effect=effects["mean"], count=feature.value_counts())

    decoys = _decoy_level(rows[rows["decoy"] & rows["effect"].notna()])
    decoy_level, noise = table["model"].map(decoys), table["model"].map(_noise_share(results))
    members = table.groupby(["model", "group"])["freedom"].transform("sum")
    level, group_level = (
        np.maximum(decoy_level, np.maximum(noise * special.chdtri(freedom, ALPHA), NEGLIGIBLE))
        for freedom in (table["freedom"], members)
    )

    def above(effect: str, level: pd.Series[float]) -> pd.Series[float]:
        exceeds = (rows[effect] > feature.map(level)).astype(float).where(rows[effect].notna())
        return exceeds.groupby(feature).mean().where(level.notna())

    table["above_decoys"] = above("effect", level)
    verdicts = {
        "": table["decoy"] | ~table["model"].isin(decoys.index) | table["effect"].isna(),
        TOO_FEW: decoy_level.isna(),
        MATTERS: table["above_decoys"] >= MAJORITY,
        GROUP_MATTERS: above("group_effect", np.maximum(group_level, decoy_level * members))
        >= MAJORITY,
    }
    table = table.assign(
        decoy_level=level.clip(upper=1),
        verdict=first_that_holds(verdicts, LIKE_A_DECOY),
        note=first_that_holds({"the model predicts no better than the mean": noise == np.inf}),
    )
    return combined([table], COLUMNS)


def _rows(relevance: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    cells = results.set_index("cell")
    measured = ("native", "effect", "truth", "group_effect")
    rows = relevance[[*ENTRANT, "feature", "decoy", "group"]].assign(
        **{name: numbers(relevance, name) for name in measured},
        stability=numbers(relevance, "selected"),
        freedom=(numbers(relevance, "levels") - 1).fillna(1).clip(lower=1),
        model=relevance["cell"].map(cells["model"]),
        overlap=relevance["cell"].map(numbers(cells, "overlap")),
    )
    return rows.reset_index(drop=True)


def _decoy_level(decoys: pd.DataFrame) -> pd.Series[float]:
    """For each model, the level that one more decoy's effect exceeds with chance ≤ α.

    An irrelevant column keeps its chance correlation in every split of a table, so all its repeats
    may amount to one draw. Decoys are shuffled afresh, so theirs are many. One more draw exceeds
    the j-th largest of n with probability j / (n + 1); under 19 draws, no j is small enough.
    """
    effects = decoys.groupby("model")["effect"]
    j = np.floor(ALPHA * (effects.transform("size") + 1))
    is_level = effects.rank(method="first", ascending=False) == j
    return decoys["effect"].where(is_level).groupby(decoys["model"]).max()


def _noise_share(results: pd.DataFrame) -> pd.Series[float]:
    """For each model, the share that noise lends one weight in least squares: (1 - R²) / (n R²)."""
    model = results["model"]
    skill = pooled_skill(results, model).groupby(model).mean().clip(lower=0)
    return ((1 - skill) / (numbers(results, "n").groupby(model).mean() * skill)).fillna(0)
