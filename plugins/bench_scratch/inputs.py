"""Validation and standardising of what `fit` and `predict` are given."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from bench_scratch.state import Part, part

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
BLOCK_ROWS = 128


def training_data(
    estimator: Any, X: ArrayLike, y: ArrayLike, *, check_finite: bool = True
) -> tuple[Floats, Floats]:
    """X and y as contiguous float64 arrays, which may be the caller's own: never write to them.

    Records `n_features_in_` and `feature_names_in_`. `check_finite=False` saves a pass over X for
    a caller that will see any NaN in its own products and then call `require_finite`.
    """
    if _is_plain(X, 2) and _is_plain(y, 1) and np.shape(X)[0] == np.shape(y)[0]:
        rows, targets = np.asarray(X), np.asarray(y)
        estimator.n_features_in_ = rows.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    else:
        rows, targets = validate_data(
            estimator, X, y, dtype=np.float64, y_numeric=True, ensure_all_finite=False
        )
    targets = np.ascontiguousarray(targets, dtype=np.float64)
    require_finite(targets, "y")
    if check_finite:
        require_finite(rows, "X")
    return _contiguous(rows), targets


def prediction_data(estimator: Any, X: ArrayLike, *, check_finite: bool = True) -> Floats:
    """X as a contiguous float64 array with the columns that `fit` saw; see `training_data`."""
    if (
        _is_plain(X, 2)
        and np.shape(X)[1] == getattr(estimator, "n_features_in_", None)
        and not hasattr(estimator, "feature_names_in_")
    ):
        rows = np.asarray(X)
    else:
        check_is_fitted(estimator)
        rows = validate_data(estimator, X, dtype=np.float64, reset=False, ensure_all_finite=False)
    if check_finite:
        require_finite(rows, "X")
    return _contiguous(rows)


def row_values(values: ArrayLike, name: str, rows: int) -> Floats:
    """Weights or variances: one for each row, or one for all. None may be negative."""
    given = np.asarray(values, dtype=np.float64)
    if given.shape not in ((), (rows,)):
        raise ValueError(
            f"{name} has the shape {given.shape}. Give one number, or one for each of {rows} rows."
        )
    each = np.full(rows, given)
    require_finite(each, name)
    if each.min() < 0:
        raise ValueError(f"{name} is negative at row {each.argmin()} (counting from 0).")
    return each


def row_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    """None if every row has the weight 1."""
    if sample_weight is None:
        return None
    weights = row_values(sample_weight, "sample_weight", rows)
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. Some weight must be above zero.")
    return None if (weights == 1).all() else weights


def require_finite(values: Floats, name: str) -> None:
    """Raise a ValueError that says where the first NaN or infinity is, if there is one."""
    finite = np.isfinite(values)
    if np.count_nonzero(finite) == finite.size:  # Quicker than `all` on one row.
        return
    first = np.unravel_index(np.argmin(finite), values.shape)
    place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), first, strict=False))
    kind = "NaN" if np.isnan(values[first]) else "infinity"
    raise ValueError(
        f"Input {name} contains {kind} at {place} (counting from 0). "
        "Drop or impute the values that are missing or infinite."
    )


def is_constant(mean: Floats, deviation: Floats) -> Mask:
    """Whether a spread is no more than the rounding of the values, as in 0.3 and 0.1 + 0.2."""
    return deviation <= EPSILON * np.abs(mean)


@part("scaling")
class Scaling(Part):
    """The map z = (x - mean) / scale, for each column of a matrix or for one vector.

    A constant column has a scale of 1 and maps to 0 whatever it holds later, since the training
    rows say nothing of its effect. For a vector the fields have no dimensions.
    """

    mean: Floats
    scale: Floats
    constant: Mask

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Scaling:
        # Differences from one row are exact for close values, however far from the origin.
        spread = values - values[0]
        offset = spread.mean(axis=0) if weights is None else weights @ spread / weights.sum()
        spread -= offset
        if weights is not None:
            spread.T[...] *= np.sqrt(weights / weights.mean())
        # Dividing by the largest first keeps the squares from overflowing or vanishing.
        low, high = extremes(spread)
        largest = np.maximum(high, -low)
        spread /= np.where(largest > 0, largest, 1.0)
        deviation = largest * np.sqrt(np.einsum("i...,i...->...", spread, spread) / len(values))
        mean = np.asarray(values[0] + offset)
        constant = np.asarray(is_constant(mean, deviation))
        return cls(mean, np.where(constant, 1.0, deviation), constant)

    @classmethod
    def identity(cls, values: Floats) -> Scaling:
        shape = values.shape[1:]
        return cls(np.zeros(shape), np.ones(shape), np.zeros(shape, dtype=bool))

    def apply(self, values: Floats) -> Floats:
        """A standardised copy."""
        standardised = values - self.mean
        standardised *= self._factor
        return standardised

    @cached_property
    def _factor(self) -> Floats:
        return np.where(self.constant, 0.0, 1.0 / self.scale)

    def restore(self, standardised: Floats) -> Floats:
        """Standardised values in their own units again."""
        return standardised * self.scale + self.mean


def extremes(values: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest of each column, or of a vector.

    NumPy goes through a tall matrix one short row at a time. Taking it as a stack of blocks, and
    reducing over those first, is several times faster.
    """
    spare = len(values) % BLOCK_ROWS
    if len(values) > BLOCK_ROWS**2 and values.flags.c_contiguous:
        blocks = values[spare:].reshape(-1, BLOCK_ROWS, *values.shape[1:])
        values = np.concatenate([values[:spare], blocks.min(axis=0), blocks.max(axis=0)])
    return values.min(axis=0), values.max(axis=0)


def standard_ranks(values: Floats) -> Floats:
    """Ranks with a mean of 0 and a deviation near 1. Equal values rank in the order given."""
    n = len(values)
    ranks: Floats = (values.argsort(kind="stable").argsort() - (n - 1) / 2) * (np.sqrt(12) / n)
    return ranks


def _is_plain(values: object, dimensions: int) -> bool:
    """Whether scikit-learn's validation, which outlasts a small fit, would change nothing."""
    return (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.ndim == dimensions
        and values.size > 0
    )


def _contiguous(matrix: Floats) -> Floats:
    """Either memory order serves BLAS; a strided view would be copied at every call."""
    return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)


def has_over_two_values(X: Floats) -> Mask:
    """For each column."""
    return np.asarray(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0))
