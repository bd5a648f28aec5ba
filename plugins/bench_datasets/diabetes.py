"""The diabetes table that ships with scikit-learn."""

from __future__ import annotations

from sklearn.datasets import load_diabetes

from bench.contracts import Column, Table


def diabetes() -> Table:
    """Disease progression after a year in 442 patients, from 10 measurements in their own units.

    From Efron, Hastie, Johnstone and Tibshirani (2004).
    """
    loaded = load_diabetes(scaled=False)
    features = zip(loaded.feature_names, loaded.data.T, strict=True)
    return Table(
        features=[Column(name, values.astype(float)) for name, values in features],
        target=Column("progression", loaded.target.astype(float)),
        sources=(),
    )
