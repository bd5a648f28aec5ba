"""From a table with categories and missing values to finite numbers.

First each category becomes its level's number: those are the codes. Then a category becomes an
indicator for each level or, if it has many, its target encoding. A missing number becomes the
median, beside an indicator.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import validate_data

from bench_scratch.inputs import (
    Floats,
    Indices,
    Mask,
    prediction_data,
    require_finite,
    training_data,
)
from bench_scratch.state import Part, part

MOST_INDICATORS = 32
FOLDS = 5
"""A training row's target encoding comes from the other folds, or it would hold its own target."""
UNSEEN = -1.0
Levels = list[list[str]]
"""For each column, in order. A column of numbers has none."""


def training_codes(estimator: Any, X: Any, y: Any) -> tuple[Floats, Floats, Levels]:
    if not _is_frame(X):
        codes, y = training_data(estimator, X, y, check_finite=False)
        return _without_infinity(codes), y, [[] for _ in codes.T]
    levels = [[] if _holds_numbers(c) else sorted(set(_names(c)[1])) for _, c in X.items()]
    codes, y = training_data(estimator, _codes(X, levels), y, check_finite=False)
    validate_data(estimator, X, skip_check_array=True)
    return _without_infinity(codes), y, levels


def prediction_codes(estimator: Any, X: Any, levels: Levels) -> Floats:
    if _is_frame(X):
        validate_data(estimator, X, skip_check_array=True, reset=False)
        return _without_infinity(_codes(X, levels))
    if any(levels):
        raise ValueError("The model was fitted on a DataFrame with categories, so X must be one.")
    return _without_infinity(prediction_data(estimator, X, check_finite=False))


@part("encoder")
class Encoder(Part):
    levels: Levels
    fills: Floats
    """For a missing number, or the target encoding of a level that is missing or unseen."""
    has_gaps: Mask
    encodings: list[Floats]
    """For each column that has many levels, and empty for the others."""

    @classmethod
    def plain(cls, fills: Floats) -> Encoder:
        return cls([[] for _ in fills], fills, np.zeros(len(fills), bool), [fills[:0]] * len(fills))

    @classmethod
    def fit_transform(cls, codes: Floats, y: Floats, levels: Levels) -> tuple[Encoder, Floats]:
        """The rows must be in random order."""
        missing, fills = np.isnan(codes), np.zeros(len(levels))
        for j in np.flatnonzero(~missing.all(axis=0)):
            fills[j] = np.median(codes[~missing[:, j], j])
        encodings, held_out = [np.empty(0)] * len(levels), {}
        for j in np.flatnonzero([len(names) > MOST_INDICATORS for names in levels]):
            column, encodings[j], fills[j] = (
                codes[:, j],
                *_target_encoding(codes[:, j], y, levels[j]),
            )
            held_out[j] = np.empty(len(y))
            for fold in np.arange(len(y)) % FOLDS == np.arange(FOLDS)[:, None]:
                others = _target_encoding(column[~fold], y[~fold], levels[j])
                held_out[j][fold] = _looked_up(column[fold], *others)
        encoder = cls(levels, fills, np.asarray(missing.any(axis=0)), encodings)
        X = encoder.apply(codes)
        for j, values in held_out.items():
            X[:, encoder.sources.searchsorted(j)] = values
        return encoder, X

    @property
    def sources(self) -> Indices:
        """The column that each encoded one comes from."""
        counts = [len(names) if 0 < len(names) <= MOST_INDICATORS else 1 for names in self.levels]
        return np.arange(len(counts)).repeat(counts + self.has_gaps)

    def apply(self, codes: Floats) -> Floats:
        missing = np.isnan(codes)
        if not (any(self.levels) or self.has_gaps.any()):
            return np.where(missing, self.fills, codes) if missing.any() else codes
        columns: list[Any] = []
        for j, (column, names) in enumerate(zip(codes.T, self.levels, strict=True)):
            if len(names) > MOST_INDICATORS:
                columns.append(_looked_up(column, self.encodings[j], self.fills[j]))
            elif names:
                columns.append(column[:, None] == np.arange(len(names)))
            else:
                columns.append(np.where(missing[:, j], self.fills[j], column))
            columns += [missing[:, j]] * int(self.has_gaps[j])
        return np.column_stack(columns).astype(float)

    def unknown(self, codes: Floats) -> Mask:
        """Where a level is new, or a value is missing from a column that had no gap."""
        is_category = np.array([bool(names) for names in self.levels])
        unknown: Mask = (np.isnan(codes) & ~self.has_gaps) | (is_category & (codes == UNSEEN))
        return unknown


def _target_encoding(codes: Floats, y: Floats, names: list[str]) -> tuple[Floats, float]:
    """Each level's mean target, drawn towards the overall one, which comes too."""
    encoder = TargetEncoder([np.arange(len(names), dtype=float)], "continuous")
    encoder.fit(np.nan_to_num(codes, nan=UNSEEN)[:, None], y)
    return encoder.encodings_[0], float(encoder.target_mean_)


def _looked_up(codes: Floats, encodings: Floats, fill: float) -> Floats:
    return np.append(encodings, fill).take(np.nan_to_num(codes, nan=UNSEEN).astype(np.intp))


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def _holds_numbers(column: Any) -> bool:
    kind = column.infer_objects().dtype.kind
    if kind in "mMc":
        raise ValueError(
            f"The column {column.name!r} is of {column.dtype}. Give it as real numbers."
        )
    return kind in "biuf"


def _names(column: Any) -> tuple[Indices, list[str]]:
    """Each row's place among the names, or -1. 2.0 is the level 2: a gap makes integers floats."""
    places, values = column.factorize()
    return places, [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]


def _codes(X: Any, levels: Levels) -> Floats:
    if not len(X):
        raise ValueError("X has no rows.")
    codes = np.empty(X.shape)
    for j, ((name, column), known) in enumerate(zip(X.items(), levels, strict=True)):
        if known:
            (places, names), code = _names(column), {level: i for i, level in enumerate(known)}
            codes[:, j] = np.array([*(code.get(level, UNSEEN) for level in names), np.nan])[places]
            continue
        try:
            codes[:, j] = column.to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The column {name!r} must hold numbers, as in fit: {error}") from None
    return codes


def _without_infinity(codes: Floats) -> Floats:
    if np.isinf(codes).any():
        require_finite(np.where(np.isnan(codes), 0.0, codes), "X")
    return codes
