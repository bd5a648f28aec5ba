"""The network that gives each row a mean, and a place in the embedding.

It has two hidden ReLU layers and a linear skip. Its inputs are the features and piecewise linear
encodings of them (Gorishniy, Rubachev and Babenko, 2022). It works in the precision of its input.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bench_scratch import linalg
from bench_scratch.inputs import Floats, Indices
from bench_scratch.state import Part, part

EMBEDDING = 8
STRAIGHT = 2.0
"""In standard deviations. Farther out, a feature counts by its logarithm."""
MARGIN = 0.25
"""How far a feature is followed beyond the training rows, as a share of their range."""
ROWS_AT_ONCE = 512


def compressed(X: Floats) -> Floats:
    """Standardised rows with their tails drawn in."""
    return STRAIGHT * np.arcsinh(X / STRAIGHT)


@part("ramps")
class Ramps(Part):
    """Each input follows one feature from `low` to `high`, and is level beyond."""

    feature: Indices
    low: Floats
    high: Floats
    gain: Floats
    offset: Floats

    @classmethod
    def of(cls, X: Floats, gains: Floats, bins: int) -> Ramps:
        """First each feature that has a gain, then its bins, then a constant."""
        used = np.flatnonzero(gains)
        lowest, highest = X.min(axis=0), X.max(axis=0)
        margin = MARGIN * (highest - lowest)
        ramps = [(j, lowest[j] - margin[j], highest[j] + margin[j], gains[j]) for j in used]
        for j in used:
            edges = np.unique(np.quantile(X[:, j], np.linspace(0, 1, bins + 1), method="nearest"))
            if len(edges) > 2:
                ramps += [(j, a, b, gains[j] / (b - a)) for a, b in pairwise(edges)]
        feature, low, high, gain = np.array([*ramps, (0, 0.0, 0.0, 0.0)]).T
        offset = -gain * X[:, feature.astype(int)].clip(low, high).mean(axis=0)
        offset[-1] = 1.0
        return cls(feature.astype(int), low, high, gain, offset)

    def apply(self, X: Floats) -> Floats:
        inputs = X.take(self.feature, axis=1)
        np.maximum(inputs, self.low.astype(X.dtype), out=inputs)
        np.minimum(inputs, self.high.astype(X.dtype), out=inputs)
        inputs *= self.gain.astype(X.dtype)
        inputs += self.offset.astype(X.dtype)
        return inputs


class Layers(NamedTuple):
    """Views of one vector of parameters, or of its gradient."""

    first: Floats
    skip: Floats
    second: Floats
    last: Floats
    log_gains: Floats
    """For each feature. Through them, a lengthscale changes by factors and not by steps."""
    log_noise: Floats

    @classmethod
    def of(cls, vector: Floats, inputs: int, width: int) -> Layers:
        start, views = 0, []
        for rows, columns in _shapes(inputs, width):
            views.append(vector[start : (start := start + rows * columns)].reshape(rows, columns))
        return cls._make([*views, vector[start:-1], vector[-1:]])


def _shapes(inputs: int, width: int) -> list[tuple[int, int]]:
    outputs = 1 + EMBEDDING
    return [(inputs, width), (inputs, outputs), (width, width), (width, outputs)]


@part("network")
class Network(Part):
    ramps: Ramps
    width: int
    parameters: Floats

    @classmethod
    def initial(
        cls,
        ramps: Ramps,
        width: int,
        inverse_lengthscales: Floats,
        noise: float,
        rng: np.random.Generator,
    ) -> Network:
        """It starts as an ARD kernel: the skip rotates the scaled features, and the rest is 0."""
        inputs, used = len(ramps.feature), int(np.count_nonzero(inverse_lengthscales))
        size = sum(rows * columns for rows, columns in _shapes(inputs, width))
        network = cls(ramps, width, np.zeros(size + len(inverse_lengthscales) + 1))
        layers = network.layers
        for hidden in (layers.first, layers.second):
            hidden[:] = rng.normal(size=hidden.shape) / np.sqrt(len(hidden))
        side = max(used, EMBEDDING)
        rotation = np.linalg.qr(rng.normal(size=(side, side)))[0][:used, :EMBEDDING]
        scales = inverse_lengthscales[ramps.feature[:used]] / ramps.gain[:used]
        layers.skip[:used, 1:] = scales[:, None] * rotation * np.sqrt(side / EMBEDDING)
        layers.log_noise[:] = np.log(noise)
        return network

    @property
    def layers(self) -> Layers:
        return Layers.of(self.parameters, len(self.ramps.feature), self.width)

    def __call__(self, X: Floats) -> Floats:
        """For compressed rows: the mean, and then the embedding."""
        network = replace(self, parameters=self.parameters.astype(X.dtype, copy=False))
        blocks = linalg.row_blocks(len(X), 1, ROWS_AT_ONCE)
        return np.vstack([Pass(network, X[rows]).outputs for rows in blocks])


class Pass:
    """Some rows' way through a network, with what the way back needs."""

    def __init__(self, network: Network, X: Floats, dropout: Floats | None = None) -> None:
        """`dropout` holds a factor for each hidden layer, row and unit."""
        self._network, self._layers = network, (layers := network.layers)
        inputs = network.ramps.apply(X)
        inputs[:, :-1] *= np.exp(layers.log_gains)[network.ramps.feature[:-1]]
        self._values, self._slopes = [inputs], []
        for i, weights in enumerate((layers.first, layers.second)):
            hidden = self._values[-1] @ weights
            slopes = (hidden > 0).astype(X.dtype)
            if dropout is not None:
                slopes *= dropout[i]
            hidden *= slopes
            self._slopes.append(slopes)
            self._values.append(hidden)
        self.outputs: Floats = hidden @ layers.last + inputs @ layers.skip

    def gradient(self, by_outputs: Floats) -> Floats:
        """In the parameters, with 0 for the noise, which no output depends on."""
        (inputs, first, second), layers = self._values, self._layers
        gradient = np.zeros_like(self._network.parameters)
        by = Layers.of(gradient, *layers.first.shape)
        by.last[:], by.skip[:] = second.T @ by_outputs, inputs.T @ by_outputs
        by_hidden = by_outputs @ layers.last.T
        by_hidden *= self._slopes[1]
        by.second[:] = first.T @ by_hidden
        by_hidden = by_hidden @ layers.second.T
        by_hidden *= self._slopes[0]
        by.first[:] = inputs.T @ by_hidden
        by_gain = np.einsum("ij,ij->i", layers.first, by.first)
        by_gain += np.einsum("ij,ij->i", layers.skip, by.skip)
        np.add.at(by.log_gains, self._network.ramps.feature[:-1], by_gain[:-1])
        return gradient
