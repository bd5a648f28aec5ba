"""Training a network so that, among neighbouring rows, a process predicts each from the others.

The kernel is exp(-r) in the embedding. In a block of rows, let A be their covariance with the
noise, a = A⁻¹(y - mean) and d = diag A⁻¹. The leave-one-out errors are e = a/d. With g = A⁻¹(e/d),
the loss ½ Σe² has the derivatives -g in the mean and A⁻¹ diag(e²/d) A⁻¹ - ½ (gaᵀ + agᵀ) in A.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import numpy as np

from bench_scratch import linalg
from bench_scratch.deep.network import Network, Pass
from bench_scratch.inputs import Floats, Indices
from bench_scratch.sites import Sites

BLOCK_ROWS = 64
MOST_SAMPLED = 2**16
"""A round of blocks takes about half of the rows, so a row meets other neighbours each time."""
ROUNDS = 8
"""After so many, the rows are embedded again."""
MOST_EPOCH_ROWS = 60_000
"""It bounds the time. A larger table's rows are seen less often."""
RATE, LOG_RATE, WEIGHT_DECAY, DROPOUT = 0.007, 0.04, 1.0, 0.2
"""AdamW's first rates for the weights and for the logarithms. Both fall along a cosine."""
MOMENTUM, MEMORY, AVERAGING = 0.9, 0.99, 0.98
"""The decays of the running means of the gradient, of its square, and of the parameters."""
LEAST_NOISE = 1e-3
"""As a share of the kernel's variance. Single precision needs it."""
CHECKPOINTS = 4


def noise_of(network: Network) -> float:
    return math.exp(network.layers.log_noise[0]) + LEAST_NOISE


def checkpoints(
    start: Network, sites: Sites, rows: Indices, epochs: int, rng: np.random.Generator
) -> Iterator[Network]:
    """The running mean of the network, at even stages of its training on some compressed sites."""
    size = min(len(rows), MOST_EPOCH_ROWS)
    blocks, height = math.ceil(size**0.5 / 12), min(BLOCK_ROWS, len(rows))
    steps = CHECKPOINTS * math.ceil(epochs * size / (CHECKPOINTS * blocks * height))
    network = replace(start, parameters=start.parameters.astype(np.float32))
    adam, neighbourhoods = _Adam(network, steps), _neighbourhoods(network, sites.X, rows, rng)
    # Drawing new factors for each step would take as long as the step.
    factors = (rng.random((2, 2 * blocks * height, start.width)) > DROPOUT) / np.float32(
        1 - DROPOUT
    )
    for step in range(1, steps + 1):
        dropout = factors[:, rng.integers(blocks * height) :][:, : blocks * height]
        batch = sites[np.array(list(islice(neighbourhoods, blocks)))]
        adam.step(loss_and_gradient(network, batch, dropout)[1], step)
        if step % (steps // CHECKPOINTS) == 0:
            yield replace(start, parameters=adam.mean.astype(float))


def loss_and_gradient(
    network: Network, blocks: Sites, dropout: Floats | None = None
) -> tuple[float, Floats]:
    """For sites that are arranged as blocks × rows."""
    forward = Pass(network, blocks.X.reshape(blocks.y.size, -1), dropout)
    outputs = forward.outputs.reshape(*blocks.y.shape, -1)
    Z, noise = outputs[:, :, 1:] - outputs[:, :, 1:].mean(axis=1, keepdims=True), noise_of(network)
    r = _distances(Z)
    K = np.exp(-np.minimum(r, 30.0))  # Subnormal numbers are slow.
    inverse = _inverses(K, noise / blocks.weights)
    a = inverse @ (blocks.y.astype(Z.dtype) - outputs[:, :, 0])[:, :, None]
    d = _diagonals(inverse)[:, :, None]
    e = a / d
    g = inverse @ (e / d)

    G = inverse @ (inverse * (e * e / d))
    G -= np.concatenate([g, a], axis=2) @ np.concatenate([a, g], axis=2).transpose(0, 2, 1) / 2
    by_noise = (_diagonals(G) / blocks.weights).sum()
    _diagonals(G)[:] = 0.0
    G *= K
    G /= r
    by_Z = 2 * (G @ Z - np.einsum("bij->bi", G)[:, :, None] * Z)
    gradient = forward.gradient(np.concatenate([-g, by_Z], axis=2).reshape(blocks.y.size, -1))
    gradient[-1] = by_noise * (noise - LEAST_NOISE)
    return 0.5 * float((e * e).sum()), gradient


def _distances(Z: Floats) -> Floats:
    """Within each block. They stay above 0, where the kernel has no slope."""
    lengths, ones = np.einsum("bij,bij->bi", Z, Z)[:, :, None], np.ones_like(Z[:, :, :1])
    right = np.concatenate([-2 * Z, ones, lengths], axis=2).transpose(0, 2, 1)
    squares = np.concatenate([Z, lengths, ones], axis=2) @ right
    distances: Floats = np.sqrt(np.maximum(squares, 1e-8, out=squares), out=squares)
    return distances


def _inverses(K: Floats, noise: Floats) -> Floats:
    """Of each block's covariance. Where rounding leaves one indefinite, all get more noise."""
    A = K.copy()
    _diagonals(A)[:] = 1 + noise
    try:
        roots = np.array([linalg.triangular_inverse(linalg.cholesky(each.T)).T for each in A])
    except np.linalg.LinAlgError:
        return _inverses(K, 10 * noise)
    inverses: Floats = roots @ roots.transpose(0, 2, 1).copy()
    return inverses


def _diagonals(blocks: Floats) -> Floats:
    view: Floats = np.einsum("bii->bi", blocks)
    return view


def _neighbourhoods(
    network: Network, X: Floats, rows: Indices, rng: np.random.Generator
) -> Iterator[Indices]:
    """Blocks without end, as the leaves of random projection trees in the present embedding.

    Each cut halves its rows, across a random direction that leans towards their longest axis.
    """
    depth = max(round(math.log2(min(len(rows) / 2, MOST_SAMPLED) / BLOCK_ROWS)), 0)
    for round_ in count():
        if round_ % ROUNDS == 0:
            pool = rng.permutation(rows)[: 2 * MOST_SAMPLED]
            embedded = network(X[pool])[:, 1:]
        some = rng.permutation(len(pool))[: BLOCK_ROWS << depth]
        sample, Z = pool[some], embedded[some]
        for level in range(depth):
            nodes = Z.reshape(1 << level, -1, Z.shape[1])
            places = nodes @ (nodes[:, 0] - nodes[:, -1])[:, :, None]
            places -= places.mean(axis=1, keepdims=True)
            places = (nodes @ (nodes.transpose(0, 2, 1) @ places))[:, :, 0]
            order = places.argsort(axis=1) + nodes.shape[1] * np.arange(1 << level)[:, None]
            halves = rng.permuted(order.reshape(2 << level, -1), axis=1).ravel()
            sample, Z = sample[halves], Z[halves]
        yield from rng.permutation(sample.reshape(1 << depth, -1))


class _Adam:
    """AdamW (Loshchilov and Hutter, 2019), which moves a network's parameters in place."""

    def __init__(self, network: Network, steps: int) -> None:
        self._parameters, self._steps = network.parameters, steps
        self.mean = network.parameters.copy()
        self._first, self._second = np.zeros_like(self.mean), np.zeros_like(self.mean)
        layers = network.layers
        self._logarithms = len(layers.log_gains) + len(layers.log_noise)

    def step(self, gradient: Floats, step: int) -> None:
        self._first *= MOMENTUM
        self._first += gradient
        self._second *= MEMORY
        self._second += np.square(gradient, out=gradient)
        schedule = min(step / 10, 1.0) * (1 + math.cos(math.pi * step / self._steps)) / 2
        unbiased = (
            (1 - MOMENTUM) / (1 - MOMENTUM**step) * math.sqrt((1 - MEMORY**step) / (1 - MEMORY))
        )
        move = self._first / (np.sqrt(self._second) + 1e-7)
        move *= schedule * unbiased * RATE
        move[-self._logarithms :] *= LOG_RATE / RATE
        self._parameters[: -self._logarithms] *= 1 - schedule * RATE * WEIGHT_DECAY
        self._parameters -= move
        self.mean += max(1 - AVERAGING, 3 / (step + 3)) * (self._parameters - self.mean)
