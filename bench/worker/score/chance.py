"""The effect that noise alone would lend a useless feature, in the place of each real one.

In least squares, one useless weight has an effect of σ²/n times χ²(1). σ² is taken as the test
error. Two things inflate it: other columns that can stand in for this one, and rows that share
both their value and their noise, as those of one site do.
"""

from dataclasses import dataclass

import numpy as np

from bench.contracts import Array
from bench.worker.data.draw import Draw

_MOST_UNGROUPED = 5.0
"""Numbers more collinear than this form a group, which gets a verdict. A category joins none, and
would get no verdict at all beside its own copy."""


@dataclass(frozen=True)
class Chance:
    """For one free weight, in the units that effects have before they become shares."""

    features: Array
    groups: Array


def chance(draw: Draw, errors: Array, effects: Array, group_effects: Array) -> Chance:
    """`errors` are the model's on the test rows, in the prepared target's units."""
    collinear, groups_collinear = _collinearity(draw, effects, group_effects)
    shared = _shared_noise(errors, draw.test_clusters)
    # Moulton's factor: 1 + (rows that count as one - 1) · the correlation of their noise.
    clustered = 1 + np.maximum(draw.dependence.rows_alike - 1, 0) * shared
    starts = draw.preparation.starts
    features_clustered = np.add.reduceat(clustered, starts[:-1]) / np.diff(starts)
    groups_clustered = np.array([clustered[block].mean() for block in draw.group_columns])
    one_weight = np.mean(errors**2) / len(draw.raw.y_train)
    return Chance(
        one_weight * collinear * features_clustered,
        one_weight * groups_collinear * groups_clustered,
    )


def freedom(draw: Draw) -> Array:
    """Each feature's free weights: its columns, less one for levels that sum to a constant."""
    widths = np.diff(draw.preparation.starts)
    is_category = np.array([feature.levels is not None for feature in draw.features])
    return np.asarray(np.maximum(widths - is_category, 1))


def _shared_noise(errors: Array, clusters: Array | None) -> float:
    """The correlation of the errors of two rows of one cluster."""
    if clusters is None or not errors.any():
        return 0.0
    _, cluster, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    products = np.sum(np.bincount(cluster, errors) ** 2) - np.sum(errors**2)
    pairs = max(np.sum(sizes * (sizes - 1)), 1)
    return float(np.clip(products / pairs / np.mean(errors**2), 0, 1))


def _collinearity(draw: Draw, effects: Array, group_effects: Array) -> tuple[Array, Array]:
    """Of each feature and each group, with the features that the model uses most.

    Only those can lend it their effect, and a wide table has too few rows to try them all.
    """
    columns, most = draw.feature_columns, draw.dependence.most_rivals
    grouped, importance = np.zeros(len(effects), bool), effects.copy()
    for members, effect in zip(draw.related, group_effects, strict=True):
        own = list(members)
        grouped[own], importance[own] = True, max(effect, effects[own].max())
    falling = np.lexsort((-effects[: draw.m], -importance[: draw.m]))
    widths = np.diff(draw.preparation.starts)
    falling = falling[widths[falling] <= most]
    rivals = falling[np.cumsum(widths[falling]) <= most].tolist()
    whole = [k for k, members in enumerate(draw.related) if np.isin(members, rivals).all()]

    # A member that was not tried is known to have a close relative, and cannot matter by itself.
    features, groups = np.where(grouped, np.inf, 1.0), np.ones(len(draw.related))
    blocks = [*(columns[j] for j in rivals), *(draw.group_columns[k] for k in whole)]
    inflation = draw.dependence.collinearity([c for j in rivals for c in columns[j]], blocks)
    features[rivals], groups[whole] = np.split(inflation, [len(rivals)])
    features[~grouped] = np.minimum(features[~grouped], _MOST_UNGROUPED)
    return features, np.minimum(groups, _MOST_UNGROUPED)
