"""Does a feature help to predict the test rows, beyond what the other features say?

Each test row is predicted again with the feature swapped for decoys: its values in other rows that
the remaining features cannot tell from this one. Let r be the target less the mean of those
predictions, and g the real prediction less that mean. Σ r g, the *gain*, has a mean of 0 for a
useless feature, however much the model leans on it. This is a holdout randomization test (Tansey
et al., 2022), with a statistic that does not depend on how far the model shrinks a weak feature.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import DecoyProbes
from bench.protocol.details import Gains

_PREDICTIONS, _VALUES, _FEWEST_DECOYS, _MOST_DECOYS = 1024, 2**17, 2, 8
"""For one feature. `_VALUES` are rows × columns, so a wide table has fewer decoys."""
_NEIGHBOURS = 0.1
"""The share of the rows, those most like it, from which a row's decoys are drawn."""
_FEWEST_TRIED, _MOST_TRIED = 32, 256
_ROWS_PER_COLUMN, _MOST_COLUMNS, _JITTER = 4, 500, 1e-8


def most_tried(training_rows: int) -> int:
    """Of a wide table, the model's strongest features are tried: as many as its rows can fit."""
    return min(max(training_rows // _ROWS_PER_COLUMN, _FEWEST_TRIED), _MOST_TRIED)


@dataclass(frozen=True)
class Trial:
    """Of one fitted model. Targets and predictions are on the model's own scale."""

    predict: Callable[[Array], Array]
    probes: DecoyProbes
    model_columns: Sequence[Sequence[int]]
    training_y: Array
    y: Array
    middle: Array

    def gains(self, effects: Array, group_effects: Array, m: int) -> tuple[Gains, Gains]:
        """Of each feature, and of each group. Only the first `m` features are the table's own."""
        probes, importance = self.probes, effects[:m].copy()
        for members, effect in zip(map(list, probes.groups), group_effects, strict=True):
            importance[members] = max(effect, effects[members].max())
        falling = np.lexsort((-effects[:m], -importance))
        others = _Others(probes, falling.tolist())
        # Unlike a Generator's, this stream is the same in every environment's NumPy.
        rng = np.random.RandomState(probes.seed)
        own, grouped = np.zeros((len(effects), 3)), np.zeros((len(group_effects), 3))
        most = most_tried(len(self.training_y))
        for j in np.argsort(-effects[:m], kind="stable")[:most]:
            if effects[j]:
                own[j] = self._gain([j], others, rng)
        for k in np.argsort(-group_effects, kind="stable")[:most]:
            if group_effects[k]:
                grouped[k] = self._gain(probes.groups[k], others, rng)
        return Gains(*own.T.tolist()), Gains(*grouped.T.tolist())

    def _gain(
        self, features: Sequence[int], others: "_Others", rng: np.random.RandomState
    ) -> tuple[float, float, float]:
        """As in `Gains`."""
        probes = self.probes
        y, middle = (self._compressed(each[probes.tested]) for each in (self.y, self.middle))
        count = len(y)
        swapped = self._with_decoys(features, others, rng)
        values = self._compressed(
            self.predict(swapped.reshape(-1, swapped.shape[2])).reshape(-1, count)
        )
        r, g = (each - values.mean(axis=0) for each in (y, middle))
        spread, kept = values.var(axis=0, ddof=1), 1.0
        if probes.in_order:  # or any column that drifts would stand in for the target's level
            r, g, kept = r - r.mean(), g - g.mean(), 1 - 1 / count
        # The decoys' mean is in both r and g, and its own noise would count as a gain.
        gain = r @ g - kept * spread.sum() / len(values)
        terms = (r - g) * g
        sums = np.bincount(np.unique(probes.clusters, return_inverse=True)[1], terms)
        of_rows = r**2 @ spread * (1 + 1 / len(values))
        return gain, of_rows + max(sums @ sums - terms @ terms, 0), g @ g

    def _compressed(self, values: Array) -> Array:
        """Nearly linear among ordinary targets, so that a few far ones cannot drown the others."""
        centre, scale = self._ordinary
        return np.asarray(np.arcsinh((values - centre) / scale))

    @cached_property
    def _ordinary(self) -> tuple[float, float]:
        centre = np.median(self.training_y)
        sizes = np.abs(self.training_y - centre)
        return float(centre), 2 * float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def _with_decoys(
        self, features: Sequence[int], others: "_Others", rng: np.random.RandomState
    ) -> Array:
        """Decoys × rows × columns, by local residual draws (Schenker and Taylor, 1996)."""
        probes, count = self.probes, len(self.probes.tested)
        expected = others.expected([c for j in features for c in probes.columns[j]])
        predictions = min(_PREDICTIONS, _VALUES // probes.encoded.shape[1])
        decoys = int(np.clip(predictions // count, _FEWEST_DECOYS, _MOST_DECOYS))
        donors = _neighbours(expected, count, decoys, rng)
        swapped, start = np.tile(probes.rows[:count], (decoys, 1, 1)), 0
        for j in features:
            columns = list(self.model_columns[j])
            swapped[:, :, columns] = probes.rows[:, columns][donors]
            if probes.is_number[j]:  # by what still differs between a row and its donor
                given, encoded = probes.rows[:, columns[0]], probes.encoded[:, probes.columns[j][0]]
                known = ~np.isnan(given)
                spread = encoded[known].std() if known.any() else 0
                shift = expected[:count, start] - expected[donors, start]
                swapped[:, :, columns[0]] += shift * (given[known].std() / spread if spread else 0)
            start += len(probes.columns[j])
        return swapped


class _Others:
    """Linear regression of some columns on those that the model uses most, as far as rows allow."""

    def __init__(self, probes: DecoyProbes, falling: Sequence[int]) -> None:
        self._X = probes.encoded
        self._columns: list[int] = []
        room = min(len(self._X) // _ROWS_PER_COLUMN, _MOST_COLUMNS)
        for j in falling[:_MOST_COLUMNS]:
            if len(self._columns) + len(probes.columns[j]) <= room:
                self._columns += probes.columns[j]
        design = self._X[:, self._columns] - self._X[:, self._columns].mean(axis=0)
        self._design = design / np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny)
        self._gram = self._design.T @ self._design + _JITTER * np.eye(len(self._columns))

    def expected(self, block: Sequence[int]) -> Array:
        """Rows × block, less the block's means."""
        rest = np.flatnonzero(~np.isin(self._columns, block))
        design, target = self._design[:, rest], self._X[:, block] - self._X[:, block].mean(axis=0)
        weights = np.linalg.solve(self._gram[np.ix_(rest, rest)], design.T @ target)
        return np.asarray(design @ weights)


def _neighbours(expected: Array, count: int, decoys: int, rng: np.random.RandomState) -> Array:
    """Decoys × the first `count` rows: other rows, nearby along the main axis of `expected`."""
    rows = len(expected)
    along = (
        np.linalg.svd(expected, full_matrices=False)[0][:, 0] if expected.any() else np.zeros(rows)
    )
    order = np.lexsort((rng.random_sample(rows), along))
    place = np.argsort(order)[:count]
    width = min(max(round(_NEIGHBOURS * rows), 2 * _MOST_DECOYS), rows - 1)
    start = np.clip(place - width // 2, 0, rows - 1 - width)
    chosen = start + rng.randint(width, size=(decoys, count))
    return np.asarray(order[chosen + (chosen >= place)])
