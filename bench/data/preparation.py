"""Learning the encoder and the target's transform, from training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.contracts import Array, Bounds, Feature
from bench.data.encoding import MOST_INDICATORS, Category, Encoder, Number
from bench.data.target_encoding import target_encodings
from bench.data.transform_choice import choose_transform, with_moments
from bench.protocol.recipes import ScaleSetting
from bench.protocol.transform import TargetTransform
from bench.support.messages import counted

_FEWEST_GAPS = 2
"""A column that marks a single row could only learn that row by heart."""
_ROUNDING = 64 * np.finfo(float).eps


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    X: Array
    """The training rows. Unlike `encoder.encode` of them, they hold no trace of their targets."""
    transform: TargetTransform
    centre: Array
    scale: Array
    """Each column is (its value in its own units - centre) / scale."""


def prepare(
    features: Sequence[Feature],
    rows: Array,
    y: Array,
    standardize: bool,
    units: Array | None = None,
    target_scale: ScaleSetting = "plain",
    in_time: bool = False,
    bounds: Bounds = (None, None),
) -> Prepared:
    """`units` number the training rows that a split keeps together, if any are."""
    learned = _learn_features(features, rows)
    encoder = Encoder(learned)
    X, units = encoder.encode(rows), np.arange(len(y)) if units is None else units
    learned = _target_encode(encoder, rows, X, y, units)
    transform = choose_transform(target_scale, X, y, in_time, bounds)
    if not transform.is_linear:
        learned = _target_encode(encoder, rows, X, transform.apply(y), units)
    centre, scale = _moments(X, standardize)
    X -= centre
    X /= scale
    if standardize:
        edges = zip(learned, encoder.starts, encoder.starts[1:], strict=False)
        learned = [_standardized(each, centre[a:b], scale[a:b]) for each, a, b in edges]
    y_centre, y_unit = map(float, _moments(transform.apply(y), standardize))
    transform = with_moments(replace(transform, centre=y_centre, unit=y_unit, bounds=bounds), X, y)
    return Prepared(Encoder(learned), X, transform, centre, scale)


def preparation_notes(features: Sequence[Feature], X: Array) -> list[str]:
    """What will be done to a table's columns."""

    def some(items: list[str]) -> str:
        return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")

    gaps = list(zip(features, np.isnan(X).sum(axis=0).tolist(), strict=True))
    notes = []
    if numbers := {f.name: count for f, count in gaps if count and f.levels is None}:
        total = counted(sum(numbers.values()), "missing value")
        where = some([f"{name} ({count:,})" for name, count in numbers.items()])
        marked = ", and marked the gaps," if max(numbers.values()) > 1 else ","
        notes.append(f"Imputed {total} from the training rows{marked} in {where}.")
    if blanks := [f"{f.name} ({count:,})" for f, count in gaps if count and f.levels is not None]:
        notes.append(f"Took blanks as a level of their own in {some(blanks)}.")
    levels = {f.name: len(f.levels) + (count > 0) for f, count in gaps if f.levels is not None}
    spelt = {name: f"{name} ({counted(count, 'level')})" for name, count in levels.items()}
    if few := [spelt[name] for name, count in levels.items() if count <= MOST_INDICATORS]:
        notes.append(f"One-hot encoded {some(few)}.")
    if many := [spelt[name] for name, count in levels.items() if count > MOST_INDICATORS]:
        notes.append(f"Target encoded {some(many)}: each level is its effect in the training rows.")
    return notes


def _learn_features(features: Sequence[Feature], rows: Array) -> list[Number | Category]:
    """In their own units."""
    rising = np.sort(rows, axis=0)  # with NaN last
    known = np.count_nonzero(~np.isnan(rising), axis=0)
    places = np.maximum([0 * known, (known - 1) // 2, known // 2, known - 1], 0)
    low, below, above, high = np.nan_to_num(np.take_along_axis(rising, places, axis=0))
    median = (below + above) / 2
    rising -= median
    np.nan_to_num(rising, copy=False)
    counts = np.maximum(known, 1)
    variance = np.einsum("ij,ij->j", rising, rising) / counts - (rising.sum(axis=0) / counts) ** 2
    statistics = np.column_stack([low, high, median, np.sqrt(np.maximum(variance, 0))]).tolist()
    return [
        _learn_number(feature, len(rows) - int(known[j]), *statistics[j])
        if feature.levels is None
        else _learn_category(feature.name, feature.levels, rows[:, j])
        for j, feature in enumerate(features)
    ]


def _learn_number(
    feature: Feature, gaps: int, low: float, high: float, median: float, std: float
) -> Number:
    return Number(
        name=feature.name,
        centre=0.0,
        scale=1.0,
        fill=median,
        is_constant=bool(0 < high - low <= _ROUNDING * abs(high)),
        marker=(0.0, 1.0) if gaps >= _FEWEST_GAPS else None,
        low=low,
        high=high,
        deviation=std,
        gaps=gaps,
    )


def _learn_category(name: str, levels: tuple[str, ...], values: Array) -> Category:
    """One-hot, with the training rows' average for any other level. Or zeros, to target encode."""
    seen, counts = np.unique(np.nan_to_num(values, nan=len(levels)), return_counts=True)
    if len(seen) > MOST_INDICATORS:
        table = np.zeros((len(seen) + 1, 1))
    else:
        table = np.vstack([np.eye(len(seen)), counts / len(values)])
        # Two levels need one column. With more, dropping one would make it a special case.
        table = table[:, -1:] if len(seen) <= 2 else table
    *own, other = table.tolist()
    by_place = dict(zip(seen.astype(int).tolist(), own, strict=True))
    columns = [by_place.get(place) for place in range(len(levels) + 1)]
    return Category(name=name, levels=levels, columns=columns, other=other)


def _target_encode(
    encoder: Encoder, rows: Array, X: Array, y: Array, units: Array
) -> list[Number | Category]:
    """The features, with their levels' effects on `y`. The training rows' own are put in `X`."""
    features = list(encoder.features)
    many = {j: f for j, f in enumerate(features) if isinstance(f, Category) and f.is_target_encoded}
    if not many:
        return features
    X[:, encoder.starts[list(many)]] = 0  # any that were learned for another transform
    found = target_encodings([f.places(rows[:, j]) for j, f in many.items()], X, y, units)
    for (j, category), encoding in zip(many.items(), found, strict=True):
        X[:, encoder.starts[j]] = encoding.of_training_rows
        columns = [row and [encoding.of_levels[k]] for k, row in enumerate(category.columns)]
        features[j] = replace(category, columns=columns)
    return features


def _standardized(feature: Number | Category, centre: Array, scale: Array) -> Number | Category:
    if isinstance(feature, Category):
        *table, other = ((feature.table - centre) / scale).tolist()
        columns = [old and new for old, new in zip(feature.columns, table, strict=True)]
        return replace(feature, columns=columns, other=other)
    marker = feature.marker and tuple(((np.array(feature.marker) - centre[1]) / scale[1]).tolist())
    return replace(feature, centre=float(centre[0]), scale=float(scale[0]), marker=marker)


def _moments(values: Array, standardize: bool) -> tuple[Array, Array]:
    """The centre and the scale by which to standardise, if at all."""
    if not standardize:
        return np.zeros(values.shape[1:]), np.ones(values.shape[1:])
    # Measured from the first row, a constant is exactly 0; its own mean would leave rounding error
    # to be scaled up into noise.
    shifted = values - values[0]
    std = shifted.std(axis=0)
    return np.asarray(values[0] + shifted.mean(axis=0)), np.where(std > 0, std, 1.0)
