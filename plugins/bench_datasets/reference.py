"""Two small problems, each with a fixed draw whose results are known."""

from __future__ import annotations

from typing import Literal

import numpy as np

from bench.contracts import Array, Generator, Sample
from bench_datasets.common import Uniform, at_least, checked_noise, count_irrelevant

Protocol = Literal["train-statistics", "test-statistics", "raw-target"]


def _seed(rng: np.random.Generator, reference_seed: int, reference: bool) -> int:
    """A seed for `RandomState`: NumPy never changes its streams, so a fixed draw stays fixed."""
    return reference_seed if reference else int(rng.integers(2**32))


def sine(
    *,
    n: int = 10,
    n_test: int = 100,
    m: int = 1,
    noise: float = 0.3,
    reference: bool = False,
    rng: np.random.Generator,
) -> Generator:
    """sin(πx) on an even grid over [-1, 1], tested over [-1.5, 1.5], so a third extrapolates.

    m: features in all; those after the first are irrelevant.
    noise: the noise's standard deviation.
    reference: use one fixed draw of the noise in every repeat.
    """
    seed = _seed(rng, 1111, reference)

    def function(x: Array) -> Array:
        return np.asarray(np.sin(np.pi * x[:, 0]))

    def sample() -> Sample:
        state = np.random.RandomState(seed)
        train, test = np.linspace(-1, 1, n)[:, None], np.linspace(-1.5, 1.5, n_test)[:, None]
        y_train, y_test = (function(x) + state.normal(0, noise, len(x)) for x in (train, test))
        return Sample(train, y_train, test, y_test)

    return Generator(
        [Uniform(-1, 1)],
        function,
        checked_noise(noise),
        n=n,
        n_test=n_test,
        irrelevant=count_irrelevant(m, 1),
        relevance=[1.0],
        sample=sample,
    )


def cosine_product(
    *,
    n: int = 100,
    n_test: int = 30,
    m: int = 3,
    noise: float = 0.0,
    reference: bool = False,
    protocol: Protocol | None = None,
    rng: np.random.Generator,
) -> Generator:
    """cos(p/2) + p/10 with p = x0 x2, where x0 < 1, x2 < 0.1 and the irrelevant x1 < 100.

    m: features in all; only x0 and x2 matter.
    noise: the noise's standard deviation; the signal's is 0.002.
    reference: use one fixed draw in every repeat.
    protocol: return data that is already scaled, for use with `standardize = false`.
        "train-statistics" scales X and y by the training rows, which is right.
        "test-statistics" scales the test rows by their own statistics, a mistake to study.
        "raw-target" scales X by the training rows and leaves y as it is.
    """
    # The further features are inputs here, not `irrelevant`, so that a protocol scales them too.
    extra = count_irrelevant(m, 3)
    inputs = [Uniform(0, 1), Uniform(0, 100), Uniform(0, 0.1), *[Uniform()] * extra]
    if protocol is not None:
        at_least("n", n, 2, "a protocol needs a deviation")
    if protocol == "test-statistics":
        at_least("n_test", n_test, 2, "this protocol needs their deviation")
    seed = _seed(rng, 0, reference)

    def function(x: Array) -> Array:
        product = x[:, 0] * x[:, 2]
        return np.asarray(np.cos(product / 2) + product / 10)

    def sample() -> Sample:
        state = np.random.RandomState(seed)
        own = [[each.ppf(state.rand(rows)) for each in inputs[:3]] for rows in (n, n_test)]
        train, test = (np.column_stack([*x, state.rand(len(x[0]), extra)]) for x in own)
        y_train, y_test = (function(x) + state.normal(0, noise, len(x)) for x in (train, test))
        raw = Sample(train, y_train, test, y_test)
        return raw if protocol is None else _scaled(raw, protocol)

    return Generator(
        inputs,
        function,
        checked_noise(noise),
        n=n,
        n_test=n_test,
        relevance=[1.0, 0.0, 1.0, *[0.0] * extra],  # p is symmetric in x0 and 10 x2
        sample=sample if reference or protocol else None,
    )


def _scaled(raw: Sample, protocol: Protocol) -> Sample:
    def standardize(train: Array, test: Array) -> tuple[Array, Array]:
        basis = test if protocol == "test-statistics" else train
        return (train - train.mean(0)) / train.std(0), (test - basis.mean(0)) / basis.std(0)

    X_train, X_test = standardize(raw.X_train, raw.X_test)
    if protocol == "raw-target":
        return Sample(X_train, raw.y_train, X_test, raw.y_test)
    y_train, y_test = standardize(raw.y_train, raw.y_test)
    return Sample(X_train, y_train, X_test, y_test)
