"""Each feature's relevance over the repeats, and whether it can be told from a decoy."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.columns import ENTRANT, combined, first_that_holds, numbered, numbers
from bench.analysis.intervals import ALPHA, estimate, interval
from bench.analysis.rows import two_way
from bench.analysis.scores import BATCH
from bench.analysis.signal import NO
from bench.analysis.skill import pooled_skill

MATTERS, GROUP_MATTERS = "matters", "group matters"
LIKE_A_DECOY = "cannot be told from a decoy"
COLUMNS = (
    *(*ENTRANT, "feature", "decoy", "count", "native", "effect", "low", "high", "truth"),
    *("stability", "group", "group_effect", "p", "group_p", "verdict", "note"),
)
BAND_COLUMNS = (*ENTRANT, "group", "members", "first", "last", "peak", "share")

BAND_MEMBERS, BAND_SHARE, BAND_WIDTH = 12, 0.5, 1 / 3
"""A group this large has a band if that share of its effects lies in that share of its columns."""
_NEGLIGIBLE = 1e-10
"""Below this share, an effect reflects rounding and an optimiser's tolerances, not the data."""


def feature_summary(
    relevance: pd.DataFrame,
    results: pd.DataFrame,
    designs: Mapping[tuple[str, str], float] | None = None,
    signals: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """One row for each dataset, point, regressor and feature, added decoys included.

    Columns: `dataset point regressor feature decoy`; `count` (repeats); the means `native`,
    `effect` (with its 95% interval `low high`) and `truth`; `stability` (the share of repeats that
    selected it); `group` and the mean `group_effect`; `p` and `group_p` (that it, or its group,
    does no better than its decoys); `verdict` ("matters", "group matters" or "cannot be told from
    a decoy"; "" for an added decoy, and where none was asked for); `note` (set when the model is
    not shown to beat the mean).

    `designs` has, by dataset and feature, the p of each factor of a designed experiment.
    `signals` is the table of `signal`. On a table, nothing matters to a model that has none.
    """
    if relevance.empty:
        return combined([], COLUMNS)
    cells = _cells(results, signals)
    # Whole models at a time, so that a million rows need not all be worked on at once.
    rows_of_model = relevance["cell"].map(cells["model"]).value_counts().sort_index()
    batch = relevance["cell"].map(cells["model"].map(rows_of_model.cumsum() // BATCH))
    parts = [
        _summary(_rows(relevance.iloc[positions], cells), designs or {})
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


def _summary(rows: pd.DataFrame, designs: Mapping[tuple[str, str], float]) -> pd.DataFrame:
    feature = numbered(rows, ["model", "feature", "decoy"])
    labels = [*ENTRANT, "feature", "decoy", "group", "useless"]
    averaged = ["native", "truth", "stability", "group_effect"]
    effects = estimate(rows["effect"], feature, rows["overlap"])
    table = rows.loc[~feature.duplicated(), labels].reset_index(drop=True)
    table = table.join([rows.groupby(feature)[averaged].mean(), interval(effects).clip(0, 1)])
    p = _p(rows, "gain", feature).mask(table["decoy"])
    group_p = _p(rows, "group_gain", feature)
    helps = ~table["useless"] & (effects["mean"] > _NEGLIGIBLE)
    if designs:
        keys = zip(table["dataset"], table["feature"], strict=True)
        of_design = pd.Series([designs.get(key) for key in keys], dtype=float).where(p.notna())
        p, helps = of_design.fillna(p), helps | of_design.notna()
    verdicts = {
        "": p.isna(),
        MATTERS: helps & (p <= ALPHA),
        GROUP_MATTERS: ~table["useless"] & (group_p <= ALPHA),
    }
    table = table.assign(
        effect=effects["mean"],
        count=feature.value_counts(),
        p=p,
        group_p=group_p,
        verdict=first_that_holds(verdicts, LIKE_A_DECOY),
        note=first_that_holds({"the model is not shown to beat the mean": table["useless"]}),
    )
    return table[list(COLUMNS)]


def _p(rows: pd.DataFrame, name: str, feature: pd.Series[int]) -> pd.Series[float]:
    """The chance of so large a sum of the repeats' gains."""
    gain, variance, claim = (rows[name + part] for part in ("", "_variance", "_claimed"))
    if gain.isna().all():
        return pd.Series(np.nan, range(feature.max() + 1))
    gains = gain.groupby(feature)
    total, of_rows, count = gains.sum(), variance.groupby(feature).sum(), gains.count()
    # A real gain is small wherever the feature hardly varies, and that is no scatter.
    expected = claim * feature.map(total / claim.groupby(feature).sum())
    scatter = ((gain - expected) ** 2).groupby(feature).sum()
    of_fits = (scatter * count / (count - 1).clip(lower=1) - of_rows).clip(lower=0)
    # In a table, each pair of rows counts twice, as each trains for the other's test.
    overlap = rows["overlap"].groupby(feature).mean()
    draws = rows["draw"].groupby(feature).nunique()
    times_tested = np.maximum(count * overlap / (1 + overlap), count / draws).clip(1)
    row_freedom = (rows["n_test"].groupby(feature).sum() / times_tested - 1).clip(lower=1)
    both, freedom = two_way(of_rows * np.where(overlap > 0, 2, 1), row_freedom, of_fits, count - 1)
    t = (total / (both * times_tested) ** 0.5).fillna(0)
    return pd.Series(special.stdtr(freedom, -t), t.index).where(count > 0)


def _cells(results: pd.DataFrame, signals: pd.DataFrame | None) -> pd.DataFrame:
    """By `cell`: its entrant, that one's number as `model`, and what its verdicts depend on."""
    results = results.reset_index(drop=True)
    model, digests = numbered(results, ENTRANT), results["rows_digest"].astype(object)
    overlap = numbers(results, "overlap").fillna(0)
    useless = pooled_skill(results, model).groupby(model).transform("mean") <= 0
    if signals is not None:  # In a series, any column that wanders can show a skill and a gain.
        verdict = results[ENTRANT].merge(signals, "left", ENTRANT)["verdict"]
        useless |= (overlap > 0) & (verdict == NO)
    return pd.DataFrame(
        {
            **{name: results[name] for name in ENTRANT},
            "model": model,
            "overlap": overlap,
            "n_test": numbers(results, "n_test"),
            "draw": digests.mask(digests == "", results["cell"]),
            "useless": useless,
        }
    ).set_index(results["cell"])


def _rows(relevance: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """`relevance` as plain numbers, beside its cells."""
    gains = [f"{of}gain{part}" for of in ("", "group_") for part in ("", "_variance", "_claimed")]
    measured = ["native", "effect", "truth", "group_effect", *gains]
    rows = relevance[["cell", "feature", "decoy", "group"]].assign(
        **{name: numbers(relevance, name) for name in measured},
        stability=numbers(relevance, "selected"),
    )
    return rows.join(cells, on="cell").reset_index(drop=True)
