"""Rows from a `Generator`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from bench.contracts import Array, Generator, Sample
from bench.protocol.outcomes import PluginError
from bench.protocol.predictive import LEVELS, Predictive
from bench.support.seeds import number, stream

_SOBOL_ROW_INPUTS = 64  # beyond this, Sobol points do no better than random ones


def input_count(generator: Generator) -> int:
    if callable(generator.inputs):
        return int(np.shape(generator.inputs(np.random.default_rng(0), 2))[1])
    return len(generator.inputs)


def feature_names(generator: Generator, m: int) -> list[str]:
    given = list(generator.names or ())
    return given + [f"x{j}" for j in range(len(given), m)]


def draw_sample(generator: Generator, seed: int, repeat: int) -> Sample:
    given = generator.sample() if generator.sample else None
    sides = []
    for side, rows in (("train", generator.n), ("test", generator.n_test)):
        rng = stream(seed, repeat, side)
        if given:
            X, y = (np.asarray(getattr(given, f"{part}_{side}"), float) for part in "Xy")
        else:
            inputs = (side == "test" and generator.test_inputs) or generator.inputs
            X = draw_inputs(replace(generator, inputs=inputs), rng, rows)
            y = true_values(generator, X) + _draw_noise(generator, rng, rows) * _noise_scale(
                generator, X
            )
        if not (np.isfinite(X).all() and np.isfinite(y).all()):
            raise PluginError("the dataset gave NaN or infinite values")
        sides += [_with_irrelevant(generator, X, rng), y]
    return Sample(*sides)


def true_values(generator: Generator, X: Array) -> Array:
    values = np.asarray(generator.function(X), float)
    if values.shape != (len(X),):
        raise PluginError(f"the dataset's function gave shape {values.shape} for {len(X)} rows")
    return values


def true_distribution(generator: Generator, X: Array) -> Predictive:
    """Of y, at rows whose first columns are the inputs."""
    X, noise = X[:, : input_count(generator)], generator.noise
    middle, scale = true_values(generator, X), _noise_scale(generator, X)
    if not hasattr(noise, "ppf"):
        return Predictive.gaussian(middle, noise * scale)
    logpdf = getattr(noise, "logpdf", None)
    density = logpdf and (lambda y: logpdf((y - middle) / scale) - np.log(scale))
    quantiles = middle[:, None] + np.outer(scale, noise.ppf(LEVELS))
    found = Predictive.of_quantiles(middle, quantiles, density)
    return replace(found, mean=found.expected(lambda y, _: y))


def effect_rows(generator: Generator, seed: int, repeat: int, count: int) -> tuple[Array, Array]:
    """Two independent sets of so many rows."""
    rng, inputs = stream(seed, repeat, "effect"), generator.inputs
    if callable(inputs) or len(inputs) > _SOBOL_ROW_INPUTS:
        first, second = (draw_inputs(generator, rng, count) for _ in range(2))
    else:
        from scipy.stats import qmc  # slow to import, and most cells need no effects

        sequence = qmc.Sobol(2 * len(inputs), bits=52, seed=number(seed, repeat, "sobol"))
        halves = np.hsplit(sequence.random(count), 2)
        first, second = (_quantiles(inputs, half) for half in halves)
    return _with_irrelevant(generator, first, rng), _with_irrelevant(generator, second, rng)


def draw_inputs(generator: Generator, rng: np.random.Generator, rows: int) -> Array:
    if callable(generator.inputs):
        return np.asarray(generator.inputs(rng, rows), float)
    return _quantiles(generator.inputs, rng.random((rows, len(generator.inputs))))


def _draw_noise(generator: Generator, rng: np.random.Generator, rows: int) -> Array:
    if hasattr(noise := generator.noise, "ppf"):
        return np.asarray(noise.ppf(rng.random(rows)), float)
    return np.asarray(noise * rng.standard_normal(rows))


def _noise_scale(generator: Generator, X: Array) -> Array:
    if generator.noise_scale is None:
        return np.ones(len(X))
    scale = true_values(replace(generator, function=generator.noise_scale), X)
    if not (scale >= 0).all():
        raise PluginError("the dataset's noise_scale gave a negative value, or NaN")
    return scale


def _quantiles(inputs: Any, uniform: Array) -> Array:
    # One call for all the inputs that share a distribution: SciPy's overhead is per call.
    sharing = defaultdict(list)
    for j, distribution in enumerate(inputs):
        sharing[id(distribution)].append(j)
    X = np.empty(uniform.shape)
    for columns in sharing.values():
        X[:, columns] = inputs[columns[0]].ppf(uniform[:, columns])
    return X


def _with_irrelevant(generator: Generator, X: Array, rng: np.random.Generator) -> Array:
    extra = generator.irrelevant
    return np.hstack([X, rng.random((len(X), extra))]) if extra else X
