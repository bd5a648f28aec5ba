"""When a linear model counts copied rows once."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from bench_scratch.inputs import Floats, require_finite
from bench_scratch.sites import site_labels, without_copies

HARMLESS_SHARE = 0.05
"""Of the residual's degrees of freedom. So few copies narrow a deviation by under 2.5%, and finding
them would take longer than the fit."""
COINCIDENCE = 0.1
"""Drawing each column afresh repeats a row more often than this only if few rows are possible. For
the indicators of one category the figure is 0.5 or more."""


def informative_rows(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The rows less their copies, which would pass for further measurements with equal noise."""
    if _has_few_repeats(y, X.shape[1]) or _has_few_repeats(_fingerprints(X, y), X.shape[1]):
        return X, y
    require_finite(X, "X")  # The error must name a row of the table as it was given.
    rows, targets = without_copies(X, y)
    return (X, y) if _are_exact_levels(rows) else (rows, targets)


def _has_few_repeats(values: Floats, features: int) -> bool:
    ordered = np.sort(values)
    repeats = int(np.count_nonzero(ordered[1:] == ordered[:-1]))
    return repeats <= HARMLESS_SHARE * max(len(values) - repeats - features, 0)


def _fingerprints(X: Floats, y: Floats) -> Floats:
    """Equal for equal rows. Unlike BLAS, `einsum` sums every row in the same order."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums: Floats = np.einsum("ij,j->i", X, np.sin(np.arange(1.0, X.shape[1] + 1)))
        return sums + y


def _are_exact_levels(X: Floats) -> bool:
    """Whether these rows, each with one target, are the few settings that the columns allow.

    A category's levels are. New rows will then repeat them, and a target that never varies within
    one has no noise. With a weight for each level, only the repeats can show that.
    """
    if len(X) > X.shape[1] + 1 or site_labels(X).max() + 1 < len(X):
        return False
    equals = rankdata(X, "max", axis=0) - rankdata(X, "min", axis=0) + 1
    return bool(len(X) * np.prod(equals.mean(axis=0) / len(X)) > COINCIDENCE)
