"""Values that look mistyped: a few that stand beyond a gap, which nothing in their rows explains.

A long tail has gaps too, so a gap is measured against the tail below it. In a Pareto tail the
logarithms of the largest sizes exceed a threshold by γ on average (Hill's estimate), and the
largest exceeds the next by over cγ with chance exp(-c), however heavy the tail is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.contracts import Array, Feature, Table
from bench.data.preparation import prepare
from bench.data.rough_fit import RoughFit, better_fit
from bench.data.transform_choice import transform_of_the_noise
from bench.protocol.transform import TargetTransform

_FEWEST_ROWS, _SAMPLED_ROWS = 10, 4000
_SHORTEST_TAIL, _LONGEST_TAIL = 5, 50
_IN_FULL = 2
_LEAST_GAP = math.log(4)
_STRICTNESS = 6.0
"""The c above. With many columns to search, it grows by the logarithm of their number."""
_USUAL_GAMMA, _USUAL_WEIGHT = 0.35, 5
"""A short tail says little of γ, so its estimate also counts five rows of a moderate tail."""
_LEAST_MISS = 1.5
"""In the target's deviations. A smaller miss may be the rough model's own fault."""
_FORESEEN = 5.0
"""A target may lie so many times farther out than its features point, if they point far out."""
_UNUSUAL = 2.0
"""So many times farther out than in any ordinary row, a second value vouches for the first."""


@dataclass(frozen=True)
class Suspect:
    row: int
    feature: int | None
    """None for the target."""
    expected: float
    """The column's median; for the target, what the row's features suggest."""
    is_explained: bool = False
    """Something else in its row is as unusual, so it may well be real."""
    share: float = 0.0
    """Its row's part of a rough model's squared error on the whole table."""


def find_suspects(features: Sequence[Feature], X: Array, y: Array) -> list[Suspect]:
    """In the order of the rows. Each row is judged by the others, and by no regressor of a run."""
    if len(y) < _FEWEST_ROWS:
        return []
    # More than so many are a part of the data.
    most = max(min(len(y) // 5, 3), round(math.sqrt(len(y)) / 2))
    numeric = [j for j, feature in enumerate(features) if feature.levels is None]
    strictness = _STRICTNESS + math.log(max(len(numeric), 1))
    far = [each for j in numeric for each in _far_values(X[:, j], j, most, strictness)]
    if len(far_rows := np.unique([each.row for each in far]).astype(int)) > 2 * most:
        far, far_rows = [], far_rows[:0]

    rows = _rows_to_study(y, far_rows, most)
    study = _Study(features, X[rows], y[rows], np.isin(rows, far_rows), most)
    found = [replace(each, row=int(rows[each.row])) for each in study.far_targets()]
    for each in far:
        is_explained = study.explains(int(np.searchsorted(rows, each.row)), each)
        found.append(replace(each, is_explained=is_explained))
    places = np.searchsorted(rows, [each.row for each in found])
    shares = study.shares_of_the_error(places, len(y))
    found = [replace(each, share=share) for each, share in zip(found, shares, strict=True)]
    return sorted(found, key=lambda each: each.row)


def _far_values(values: Array, feature: int, most: int, strictness: float) -> list[Suspect]:
    if not len(known := values[~np.isnan(values)]):
        return []
    distances = np.abs(values - (median := float(np.median(known))))
    rows = np.flatnonzero(distances > 0)  # so zeros, or a flag's usual value, are no part of a tail
    if len(rows) <= _SHORTEST_TAIL + 1:
        return []
    # Rounded values tie, which would make their tail seem shorter than it is.
    rounding = np.diff(np.unique(known[:_SAMPLED_ROWS]), append=np.inf).min() / 4
    with np.errstate(divide="ignore"):
        floors = np.log(np.maximum(distances[rows] - rounding, distances[rows] / 2))
    beyond = _beyond_a_gap(np.log(distances[rows]), floors, most, strictness)
    return [Suspect(int(row), feature, median) for row in rows[beyond]]


def _beyond_a_gap(logs: Array, floors: Array, most: int, strictness: float) -> Array:
    """Up to `most` places of the largest `logs`. `floors` are the least that each may stand for."""
    falling = np.argsort(-logs)
    length = int(np.clip(len(logs) // 10, _SHORTEST_TAIL, _LONGEST_TAIL))
    top = logs[falling[: min(most, len(logs) - length - 1) + 1]]
    for count in np.flatnonzero(top[:-1] - top[1:] >= _LEAST_GAP)[::-1] + 1:
        tail = logs[falling[count : count + length]] - floors[falling[count + length]]
        gamma = (tail.sum() + _USUAL_WEIGHT * _USUAL_GAMMA) / (length + _USUAL_WEIGHT)
        if top[count - 1] - top[count] >= strictness * gamma:
            return falling[:count]
    return falling[:0]


def _rows_to_study(y: Array, far_rows: Array, most: int) -> Array:
    """Of a long table: a sample, and both ends of the target, where a slip would do harm."""
    rising, ends = np.argsort(y), most + _LONGEST_TAIL
    sample = np.random.default_rng(0).permutation(len(y))[:_SAMPLED_ROWS]
    return np.unique(np.concatenate([sample, rising[:ends], rising[-ends:], far_rows]))


class _Study:
    """A rough model of the ordinary rows, on the scale that suits them, and its misses."""

    def __init__(
        self, features: Sequence[Feature], X: Array, y: Array, is_far: Array, most: int
    ) -> None:
        self._raw, self._y, self._is_far, self._most = X, y, is_far, most
        # Slips would hide one another in a fit, so it leaves out all that might be one.
        ordinary = self._without_the_largest(np.abs(y - np.median(y)))
        held = np.clip(y, y[ordinary].min(), y[ordinary].max())
        prepared = prepare(features, X, held, standardize=False)
        self._encoder, self._X = prepared.encoder, prepared.X
        ordinary &= ~self._is_far_too_small(ordinary)
        scale = transform_of_the_noise(self._X[ordinary], y[ordinary])
        self._scale = TargetTransform() if scale.kind == "logit" else replace(scale, end=y.max())
        self._seen = self._scale.apply(y)
        self._fit_to(ordinary)
        self._fit_to(self._without_the_largest(np.abs(self._misses)))

    def far_targets(self) -> list[Suspect]:
        rows = np.flatnonzero(~self._is_far & (self._misses != 0))
        varying = int(np.count_nonzero(self._y != np.median(self._y)))
        if min(len(rows), varying) <= self._most + _SHORTEST_TAIL:
            return []  # it is nearly always one value, and its few others show no tail
        sizes = np.abs(self._misses[rows])
        # On a log scale a miss is already the logarithm of a size: the ratio to the prediction.
        logs = sizes if self._scale.kind == "log" else np.log(sizes)
        beyond = _beyond_a_gap(logs, logs, self._most, _STRICTNESS)
        rows = rows[beyond[sizes[beyond] >= _LEAST_MISS * self._seen[self._ordinary].std()]]
        expected = self._scale.undo(self._seen - self._misses)
        is_excused = self._is_foreseen(expected) | self._is_misjudged(expected)
        if not len(rows := rows[~is_excused[rows]]):
            return []
        alike, others = self._are_alike(rows), ~self._is_far
        others[rows] = False
        return [
            Suspect(row, None, expected[row], bool(alike[row]) or _is_unusual(self._X, row, others))
            for row in rows.tolist()
        ]

    def explains(self, row: int, far: Suspect) -> bool:
        """Whether the target follows a feature's far value, or another column is far out too."""
        assert far.feature is not None
        both = self._raw[[row, row]]
        both[1, far.feature] = far.expected
        predicted = self._fit.predict(self._encoder.encode(both))
        with_it, without = np.abs(self._seen[row] - predicted)
        if without > max(2 * with_it, np.abs(self._misses[self._ordinary]).max()):
            return True
        rest = np.delete(self._X, self._encoder.columns(far.feature), axis=1)
        return _is_unusual(np.column_stack([rest, self._y]), row, ~self._is_far)

    def shares_of_the_error(self, rows: Array, count: int) -> list[float]:
        """In the target's own units, among `count` rows of which the others are ordinary."""
        squares = (self._y - self._scale.undo(self._seen - self._misses)) ** 2
        own = np.unique(rows)
        total = squares[own].sum() + (count - len(own)) * np.delete(squares, own).mean()
        return list(map(float, squares[rows] / (total or 1)))

    def _without_the_largest(self, sizes: Array) -> Array:
        ordinary = ~self._is_far
        ordinary[np.argsort(np.where(ordinary, -sizes, np.inf))[: self._most]] = False
        return np.asarray(ordinary)

    def _is_far_too_small(self, ordinary: Array) -> Array:
        """Such a slip stands out only on a log scale, and so would speak against that scale."""
        found = np.zeros(len(self._y), bool)
        if len(rows := np.flatnonzero(ordinary & (self._y > 0))) < _FEWEST_ROWS:
            return found
        X, logs = self._X[rows], np.log(self._y[rows])
        shortfalls = better_fit(X, logs).held_out(X, logs) - logs
        found[rows[_beyond_a_gap(shortfalls, shortfalls, self._most, _STRICTNESS)]] = True
        return found

    def _fit_to(self, ordinary: Array) -> None:
        X, seen = self._X[ordinary], self._seen[ordinary]
        self._ordinary, self._fit = ordinary, better_fit(X, seen)
        self._misses = self._seen - self._fit.predict(self._X)
        self._misses[ordinary] = seen - self._fit.held_out(X, seen)

    def _is_foreseen(self, expected: Array) -> Array:
        """Where the features point far out, and the target follows."""
        low, median, high = np.quantile(self._y[self._ordinary], [0.05, 0.5, 0.95])
        outward = np.where(self._y > median, expected > high, expected < low)
        is_near = np.abs(self._y - median) < _FORESEEN * np.abs(expected - median)
        return np.asarray(outward & is_near)

    def _is_misjudged(self, expected: Array) -> Array:
        """Where the target is ordinary, and it is the rough model that runs far out."""
        ordinary = self._y[self._ordinary]
        low, high = np.quantile(ordinary, [0.05, 0.95])
        is_within = (ordinary.min() <= self._y) & (self._y <= ordinary.max())
        return np.asarray(is_within & ((expected < low) | (expected > high)))

    def _are_alike(self, rows: Array) -> Array:
        """For each row, whether its features lead to others of `rows`, which slips' would not."""
        signs = np.zeros(len(self._y))
        signs[rows] = np.sign(self._misses[rows])
        X, kept = self._X[~self._is_far], signs[~self._is_far]
        signs[~self._is_far] *= RoughFit(X, kept, curved=True).held_out(X, kept)
        return signs > 1 / 3


def _is_unusual(columns: Array, row: int, others: Array) -> bool:
    distances = np.abs(columns - np.median(columns[others], axis=0))
    return bool((distances[row] > _UNUSUAL * distances[others].max(axis=0)).any())


def listed(table: Table, numbers: Array, suspects: Sequence[Suspect]) -> str:
    """Where they stand. `numbers` has the place in the table of each row that was searched."""
    lines = numbers + 1 if table.lines is None else table.lines[numbers]

    def spelt(suspect: Suspect) -> str:
        is_target = suspect.feature is None
        column = table.target if suspect.feature is None else table.features[suspect.feature]
        assert column is not None
        against = "its features suggest" if is_target else "the median is"
        rounded = float(f"{suspect.expected:.3g}")  # so that 418000 is not spelt 4.18e+05
        return (
            f"{table.line_word} {lines[suspect.row]} has {column.name!r} = "
            f"{column.values[numbers[suspect.row]]:.10g}, where {against} {rounded:.10g}"
        )

    text = "; ".join(map(spelt, suspects[:_IN_FULL]))
    if others := dict.fromkeys(str(lines[suspect.row]) for suspect in suspects[_IN_FULL:]):
        text += f"; see also {table.line_word} {', '.join(others)}"
    return text
