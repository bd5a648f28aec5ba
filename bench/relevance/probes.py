"""The rows on which a model's effects, gains and response curves are measured."""

from collections.abc import Sequence

import numpy as np

from bench.contracts import Array
from bench.data import generated
from bench.data.draw import Draw
from bench.data.encoding import Category
from bench.data.preparation import Prepared
from bench.protocol.arrays import DecoyProbes, EffectProbes
from bench.relevance.decoys import most_tried
from bench.relevance.effects import EFFECT_ROWS

_RESPONSE_POINTS = 15
_QUANTILE_ROWS = 5000
_WIDE, _WIDE_ROWS = 2048, 256
"""Beyond so many columns, a generator's effects use fewer rows: 1024 × 20,000 takes 160 MB."""
_TABLE_VALUES, _FEWEST_ROWS = 2**15, 64
"""So do a table's beyond 32 columns: each row is dearer, and is predicted more often."""
_FEWEST_TESTED, _MOST_TESTED, _MOST_DONORS = 128, 1000, 2000
_DECOY_VALUES = 2**21
"""Rows × columns × features that are tried against decoys, so a wider table uses fewer rows."""


def response_values(draw: Draw, features: Sequence[int]) -> Array:
    """A column for each feature, of the values at which to hold it. Some may repeat.

    They are quantiles of its training values, or its commonest levels; of very many levels, some
    from the lowest effect to the highest. The last is NaN where a model can see that it is missing.
    """
    X = draw.raw.X_train
    rising = np.sort(X[:: -(-len(X) // _QUANTILE_ROWS), features], axis=0)
    last_known = np.maximum(np.count_nonzero(~np.isnan(rising), axis=0) - 1, 0)
    steps = np.linspace(0.02, 0.98, _RESPONSE_POINTS)[:, None]
    values = np.take_along_axis(rising, np.rint(steps * last_known).astype(int), axis=0)
    for k, j in enumerate(features):
        feature = draw.encoder.features[j]
        if isinstance(feature, Category) or not values[0, k] < values[-1, k]:
            known, counts = np.unique(X[~np.isnan(X[:, j]), j], return_counts=True)
            if isinstance(feature, Category):
                known = known[np.argsort(-counts, kind="stable")]
                if feature.is_target_encoded:
                    ranked = known[np.argsort(feature.table[feature.places(known), 0])]
                    known = ranked[np.linspace(0, len(ranked) - 1, _RESPONSE_POINTS, dtype=int)]
            elif len(known):  # nearly constant, as a rare flag is
                known = known[[0, -1]]
            values[:, k] = np.resize(known if len(known) else np.nan, _RESPONSE_POINTS)
    absent = np.where(
        [draw.encoder.features[j].shows_absence for j in features], np.nan, values[-1]
    )
    return np.vstack([values, absent])


def effect_probes(draw: Draw, prepared: Prepared, with_responses: bool) -> EffectProbes:
    X, encoder = draw.prepared.X, prepared.encoder
    row_weights = None
    if draw.generator and not draw.generator.sample:
        count = EFFECT_ROWS if X.shape[1] <= _WIDE else _WIDE_ROWS
        drawn = generated.effect_rows(draw.generator, draw.recipe.seed, draw.repeat, EFFECT_ROWS)
        base, redrawn = (
            encoder.encode(draw.decoys.added_to(rows[:count], purpose))
            for rows, purpose in zip(drawn, ("base", "redrawn"), strict=True)
        )
    else:
        count = min(max(_TABLE_VALUES // X.shape[1], _FEWEST_ROWS), EFFECT_ROWS)
        first, second, row_weights = pairs_of_rows(X, count, draw.stream("effect"))
        base, redrawn = prepared.X[first], prepared.X[second]
    grid = None
    if with_responses:
        grid = encoder.encode(response_values(draw, range(len(draw.features))))
    features = [list(encoder.columns(j)) for j in range(len(draw.features))]
    groups = list(map(encoder.columns_of, draw.related))
    return EffectProbes(base, redrawn, row_weights, features, groups, grid, draw.m)


def pairs_of_rows(
    X: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array | None]:
    """`count` rows, an independent partner for each, and the pairs' weights where they differ.

    A plain sample of a long table would miss the few rows of a rare flag. So half of the pairs are
    picked by how much of some column's variance they hold, and weighted to undo that.
    """
    if len(X) <= count:
        # Every row about equally often: less noise than drawing with replacement.
        rows = np.resize(rng.permutation(len(X)), count)
        return rows, rng.permutation(rows), None
    rows, partners = rng.permutation(len(X)), rng.permutation(len(X))
    squares = np.square(X - X.mean(axis=0))
    squares /= np.maximum(squares.sum(axis=0), np.finfo(float).tiny)
    rarity = squares.max(axis=1) + np.finfo(float).eps
    chances = (rarity[rows] + rarity[partners]) / (2 * rarity.sum())
    half = count // 2
    # Even steps through the summed chances cannot skip a pair that holds more than one step.
    picked = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(half) + rng.random()) / half)
    chosen = np.append(np.arange(half), picked)
    return rows[chosen], partners[chosen], 1 / (1 / len(X) + chances[chosen])


def decoy_probes(draw: Draw, prepared: Prepared) -> DecoyProbes:
    rng, raw, width = draw.stream("decoy rows"), draw.raw, draw.prepared.X.shape[1]
    tried = min(draw.m, most_tried(len(raw.y_train)))
    most = int(np.clip(_DECOY_VALUES // (width * tried), _FEWEST_TESTED, _MOST_TESTED))
    tested = np.sort(rng.permutation(len(raw.y_test))[:most])
    rows = np.vstack(
        [raw.X_test[tested], raw.X_train[rng.permutation(len(raw.y_train))[:_MOST_DONORS]]]
    )
    encoded = draw.encoder.encode(rows)
    return DecoyProbes(
        tested=tested,
        rows=encoded if prepared is draw.prepared else prepared.encoder.encode(rows),
        encoded=encoded,
        columns=draw.feature_columns,
        is_number=[feature.levels is None for feature in draw.features],
        groups=draw.related,
        clusters=draw.test_rows.units[tested],
        in_order=draw.recipe.split.in_order,
        seed=int(rng.integers(2**32)),
    )
