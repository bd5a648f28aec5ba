"""Each feature's relevance over the repeats, and whether it can be told from a decoy."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import ENTRANT, combined, first_that_holds, numbered, numbers
from bench.analysis.intervals import ALPHA, estimate, interval
from bench.analysis.scores import BATCH
from bench.analysis.skill import pooled_skill

MATTERS, GROUP_MATTERS = "matters", "group matters"
LIKE_A_DECOY, TOO_FEW = "cannot be told from a decoy", "too few repeats"
COLUMNS = (
    *(*ENTRANT, "feature", "decoy", "count", "native", "effect", "low", "high", "truth"),
    *("stability", "group", "group_effect", "decoy_level", "above_decoys", "verdict", "note"),
)
BAND_COLUMNS = (*ENTRANT, "group", "members", "first", "last", "peak", "share")

MAJORITY = 0.75
"""The share of repeats in which a feature must exceed its level."""
NEGLIGIBLE = 1e-10
"""Below this share, an effect reflects rounding and an optimiser's tolerances, not the data."""
ONE_WEIGHT = float(special.chdtri(1, ALPHA))
"""3.84: an irrelevant weight's effect exceeds this multiple of `chance` 5% of the time."""
GROUPED_INFLATION = 5.0
"""What an older run, which did not measure it, is taken to add to `chance` within a group."""
BAND_MEMBERS, BAND_SHARE, BAND_WIDTH = 12, 0.5, 1 / 3
"""A group this large has a band if that share of its effects lies in that share of its columns."""


def feature_summary(relevance: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """One row for each dataset, point, regressor and feature, decoys included.

    Columns: `dataset point regressor feature decoy`; `count` (repeats); the means `native`,
    `effect` (with its 95% interval `low high`) and `truth`; `stability` (the share of repeats that
    selected it); `group` and the mean `group_effect`; `decoy_level` (the effect that it would
    typically stay under, were it irrelevant); `above_decoys` (the share of repeats in which it
    exceeded its level); `verdict` ("matters", "group matters", "cannot be told from a decoy" or
    "too few repeats"; "" for a decoy, and without decoys or effects); `note` (set when the model
    predicts no better than the mean).
    """
    if relevance.empty:
        return combined([], COLUMNS)
    cells = _cells(results)
    # Whole models at a time, so that a million rows need not all be worked on at once.
    rows_of_model = relevance["cell"].map(cells["model"]).value_counts().sort_index()
    batch = relevance["cell"].map(cells["model"].map(rows_of_model.cumsum() // BATCH))
    parts = [
        _summary(_rows(relevance.iloc[positions], cells))
        for positions in batch.groupby(batch).indices.values()
    ]
    return combined(parts, COLUMNS)


def bands(features: pd.DataFrame) -> pd.DataFrame:
    """Where in a long group that matters, such as a spectrum, a model's effects gather.

    `features` is `feature_summary`'s table. The band is the shortest run of the group's columns,
    in the table's order, that holds half of their effects. Columns: `dataset point regressor
    group`; `members` (of the group); `first last peak` (columns of the band); `share` (of those
    effects). A group whose effects are spread widely has no row.
    """
    found = []
    mattering = features[features["verdict"].isin([MATTERS, GROUP_MATTERS])]
    for key, members in mattering[mattering["group"] != ""].groupby(
        [*ENTRANT, "group"], sort=False
    ):
        effect, names = members["effect"].to_numpy(), members["feature"].tolist()
        if len(effect) < BAND_MEMBERS or not effect.sum() > 0:
            continue
        before = np.append(0, np.cumsum(effect) / effect.sum())
        ends = np.searchsorted(before, before + BAND_SHARE)
        starts = np.flatnonzero(ends < len(before))
        widths, shares = ends[starts] - starts, before[ends[starts]] - before[starts]
        shortest = np.lexsort((-shares, widths))[0]
        start, end = starts[shortest], ends[starts[shortest]]
        if end - start <= BAND_WIDTH * len(effect):
            peak = names[start + effect[start:end].argmax()]
            found.append((*key, len(names), names[start], names[end - 1], peak, shares[shortest]))
    return pd.DataFrame(found, columns=list(BAND_COLUMNS))


def _summary(rows: pd.DataFrame) -> pd.DataFrame:
    feature = numbered(rows, ["model", "feature", "decoy"])
    decoys = _decoy_threshold(rows[rows["decoy"] & rows["effect"].notna()])
    level, group_level = _levels(rows, rows["model"].map(decoys))
    rows = rows.assign(
        above_decoys=_exceeds(rows["effect"], level),
        group_above=_exceeds(rows["group_effect"], group_level),
        group_effect=rows["group_effect"] / rows["group_total"],
    )

    labels = [*ENTRANT, "model", "feature", "decoy", "group", "useless"]
    averaged = ["native", "truth", "stability", "group_effect", "above_decoys", "group_above"]
    effects = estimate(rows["effect"], feature, rows["overlap"])
    table = rows.loc[~feature.duplicated(), labels].reset_index(drop=True)
    table = table.join([rows.groupby(feature)[averaged].mean(), interval(effects).clip(0, 1)])
    verdicts = {
        "": table["decoy"] | ~table["model"].isin(decoys.index) | effects["mean"].isna(),
        TOO_FEW: table["model"].map(decoys).isna(),
        MATTERS: table["above_decoys"] >= MAJORITY,
        GROUP_MATTERS: table["group_above"] >= MAJORITY,
    }
    table = table.assign(
        effect=effects["mean"],
        count=feature.value_counts(),
        decoy_level=level.clip(upper=1).groupby(feature).median(),
        verdict=first_that_holds(verdicts, LIKE_A_DECOY),
        note=first_that_holds({"the model predicts no better than the mean": table["useless"]}),
    )
    return table[list(COLUMNS)]


def _cells(results: pd.DataFrame) -> pd.DataFrame:
    """By `cell`: its entrant, that one's number as `model`, `overlap`, `n`, `older` and `skill`."""
    results = results.reset_index(drop=True)
    model = numbered(results, ENTRANT)
    return pd.DataFrame(
        {
            **{name: results[name] for name in ENTRANT},
            "model": model,
            "overlap": numbers(results, "overlap"),
            "n": numbers(results, "n"),
            "older": numbers(results, "squared_error").isna(),
            "skill": pooled_skill(results, model).groupby(model).transform("mean"),
        }
    ).set_index(results["cell"])


def _rows(relevance: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """`relevance` as plain numbers, beside its cells."""
    measured = ["native", "effect", "truth", "chance", "group_effect", "group_chance"]
    rows = relevance[["cell", "feature", "decoy", "group"]].assign(
        **{name: numbers(relevance, name) for name in [*measured, "group_freedom"]},
        stability=numbers(relevance, "selected"),
        freedom=numbers(relevance, "freedom").fillna(numbers(relevance, "levels") - 1),
        group_total=1.0,
    )
    rows = rows.join(cells, on="cell").reset_index(drop=True)
    rows["freedom"] = rows["freedom"].fillna(1).clip(lower=1)
    rows["useless"] = rows["skill"] <= 0
    if rows["chance"].isna().all() and rows["older"].all():
        rows = _of_an_older_run(rows)
    chances = ["chance", "group_chance"]
    rows[chances] = rows[chances].fillna(0).clip(lower=NEGLIGIBLE / ONE_WEIGHT)
    return rows


def _of_an_older_run(rows: pd.DataFrame) -> pd.DataFrame:
    """Supply `chance` as for independent rows and columns: (1 - R²) / (n R²).

    Such a run has its groups' effects on the scale of `effect`. They are shown over `group_total`.
    """
    chance = ((1 - rows["skill"]) / (rows["n"] * rows["skill"])).mask(rows["useless"])
    grouped = rows["group_effect"].notna()
    members = rows.groupby(["cell", "group"])["cell"].transform("size")
    parts = (rows["group_effect"] / members).fillna(rows["effect"])
    total = parts.groupby(rows["cell"]).transform("sum")
    return rows.assign(
        chance=chance.mask(grouped, GROUPED_INFLATION * chance),
        group_chance=chance,
        group_freedom=members,
        group_total=total.where(total > 0, 1.0),
    )


def _decoy_threshold(decoys: pd.DataFrame) -> pd.Series[float]:
    """For each model, the multiple of `chance` that one more decoy exceeds with chance ≤ α.

    An irrelevant column keeps its chance correlation in every split of a table, so all its repeats
    may amount to one draw. Decoys are shuffled afresh, so theirs are many. One more draw exceeds
    the j-th largest of n with probability j / (n + 1); under 19 draws, no j is small enough.
    """
    # A category's many weights are brought to the scale of one.
    multiple = decoys["effect"] / decoys["chance"] * ONE_WEIGHT / _chi_squared(decoys["freedom"])
    multiples = multiple.groupby(decoys["model"])
    j = np.floor(ALPHA * (multiples.transform("size") + 1))
    is_jth = multiples.rank(method="first", ascending=False) == j
    return multiple.where(is_jth).groupby(decoys["model"]).max()


def _levels(
    rows: pd.DataFrame, threshold: pd.Series[float]
) -> tuple[pd.Series[float], pd.Series[float]]:
    """The effects that each row's feature and its group must exceed.

    Least squares gives the multiple χ², which holds up where a sparse model has pruned every
    decoy. The decoys' `threshold` takes over where a flexible model fits more noise than that.
    """
    own = rows["chance"] * threshold.clip(lower=_chi_squared(rows["freedom"]))
    beyond_least_squares = threshold.clip(lower=ONE_WEIGHT) / ONE_WEIGHT
    group = rows["group_chance"] * beyond_least_squares * _chi_squared(rows["group_freedom"])
    return own.mask(rows["useless"], np.inf), group.mask(rows["useless"], np.inf)


def _chi_squared(freedom: pd.Series[float]) -> pd.Series[float]:
    """χ²'s 95% quantile. It is slow, so it is found once for each distinct freedom."""
    freedom = freedom.round(1)
    distinct = freedom.dropna().unique()
    return freedom.map(pd.Series(special.chdtri(distinct, ALPHA), distinct)).astype(float)


def _exceeds(effect: pd.Series[float], level: pd.Series[float]) -> pd.Series[float]:
    return (effect > level).astype(float).where(effect.notna() & level.notna())
