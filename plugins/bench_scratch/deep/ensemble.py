"""Several networks, each trained without one fold, and one local process on all their embeddings.

The folds' errors choose how long to train, and show how the model errs on unseen rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from bench_scratch import linalg
from bench_scratch.deep.network import Network, Ramps, compressed
from bench_scratch.deep.training import checkpoints, noise_of
from bench_scratch.estimator import Prediction
from bench_scratch.gp.exact import Exact
from bench_scratch.gp.kernels import FARTHEST, Constant, Matern
from bench_scratch.gp.large_tables import rounded
from bench_scratch.gp.neighbours import NeighbourIndex, in_threads
from bench_scratch.gp.process import Posterior, Process
from bench_scratch.gp.vecchia import Vecchia, VecchiaPosterior
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites
from bench_scratch.state import part

NETWORKS, EPOCHS = 6, 40
MOST_HELD_OUT = 2400
"""Sites, in all the folds together. Enough to put 120 errors outside the 95% intervals."""
MOST_FEATURES = 64
"""Those with the shortest lengthscales in the pilot."""
SAMPLE = 20_000
"""Sites that stand for a larger table, where its quantiles, axes or checkpoints are compared."""
AXES = 16
"""The principal components that are kept of the networks' embeddings, side by side."""
NEIGHBOURS = 16, 64
"""For comparing checkpoints, and for predictions."""
MOST_EXACT_SITES = 1500
"""Up to which a prediction is quicker from all the sites than from the nearest."""
SIZES, UNITS = (2, 8), 16
"""A feature's bins grow as the cube root of the rows, and a layer has so many units for each."""
FAINT, GAIN_POWER = 0.003, 0.125
"""The least 1/l² as a share of the median, and the power of it by which an input is multiplied."""
STRETCH, FIRST_NOISE = 4.0, 0.1
"""The first kernel's lengthscales over the pilot's, and its noise over its variance."""
NOISE_FACTOR = 2.0
"""Over the learned noise. The networks have fitted some of it, and dropout no longer adds any."""
EFFECT_ROWS = 128


@part("deep posterior")
class DeepPosterior(Posterior):
    """The networks' mean, and a process in the embedding for what that leaves."""

    networks: tuple[Network, ...]
    axes: Floats
    """From the networks' outputs, side by side, to one mean and one embedding."""
    rest: Posterior

    @property
    def process(self) -> Process:  # type: ignore[override]
        return self.rest.process

    def mean(self, X: Floats) -> Floats:
        mean, Z = self._embedded(X)
        return mean + self.rest.mean(Z)

    def predict(self, X: Floats) -> Prediction:
        mean, Z = self._embedded(X)
        rest = self.rest.predict(Z)
        return rest._replace(mean=mean + rest.mean)

    def covariance(self, X: Floats) -> Floats:
        return self.rest.covariance(self._embedded(X)[1])

    def leave_one_out(self, last: Sites) -> Prediction:
        raise NotImplementedError("The networks have seen these sites. Use the folds' predictions.")

    def _embedded(self, X: Floats) -> tuple[Floats, Floats]:
        outputs = _outputs(self.networks, self.axes, compressed(X.clip(-FARTHEST, FARTHEST)))
        return outputs[:, 0], outputs[:, 1:]


class Learned(NamedTuple):
    posterior: DeepPosterior
    held_out: Prediction
    """At the last sites, each by the one network that was trained without it."""
    effects: Floats
    """The variance that each feature brings."""


def learn(
    sites: Sites,
    pilots: Sequence[Floats],
    seed: int,
    networks: int = NETWORKS,
    epochs: int = EPOCHS,
) -> Learned:
    """The sites are standardised and in random order. Of the last, i is in fold i mod `networks`.

    A pilot holds 1/l² for each feature, from a plain process. The networks take them in turn.
    """
    n, X = len(sites), sites.X
    # Training magnifies any change in the data, so it gets the same bits whatever the units were.
    seen = replace(sites, X=np.empty(X.shape, np.float32), y=rounded(sites.y))
    for rows in linalg.row_blocks(*X.shape):
        seen.X[rows] = compressed(rounded(X[rows]))
    last = np.arange(n)[-MOST_HELD_OUT:]
    folds = [last[last % networks == k] for k in range(min(networks, n))]

    def train(k: int) -> list[tuple[Network, float]]:
        rng, fold = np.random.default_rng([seed, k]), folds[k]
        others = np.delete(np.arange(n), fold) if n > 1 else fold
        start = _initial(seen.X[others[:SAMPLE]].astype(float), pilots[k % len(pilots)], n, rng)
        sample = seen[np.append(others[:SAMPLE], fold)]
        return [
            (network, _squared_error(network, sample, len(fold)))
            for network in checkpoints(start, seen, others, epochs, rng)
        ]

    stages = in_threads(train, range(len(folds)))
    best = np.sum([[error for _, error in each] for each in stages], axis=0).argmin()
    chosen, held_out = tuple(each[best][0] for each in stages), np.empty((3, len(last)))
    for network, fold in zip(chosen, folds, strict=True):  # In turn, which bounds the memory.
        order = np.append(np.delete(np.arange(n), fold), fold)
        held_out[:, fold - last[0]] = _held_out(network, seen[order], len(fold), NEIGHBOURS[1])

    mean, latent, noise = held_out
    variances = latent + noise / sites.weights[last]
    scale = float(np.mean((sites.y[last] - mean) ** 2 / variances)) if sites.y.any() else 1.0
    posterior = _joined(chosen, replace(seen, y=sites.y), scale)
    return Learned(
        posterior, Prediction(mean, scale * latent, scale * noise), _effects(posterior, X)
    )


def _initial(X: Floats, pilot: Floats, sites: int, rng: np.random.Generator) -> Network:
    """The pilot is rounded too. A feature that it switched off starts small, and may yet grow."""
    least = FAINT * np.median(pilot[pilot > 0]) if pilot.any() else FAINT
    weights = np.exp2(np.round(np.log2(pilot + least)))
    weights[np.argsort(-weights, kind="stable")[MOST_FEATURES:]] = 0.0
    gains = weights**GAIN_POWER
    gains /= np.sqrt(np.mean(gains[gains > 0] ** 2))
    size = int(np.clip(round(sites ** (1 / 3) / 4), *SIZES))
    ramps = Ramps.of(X, gains, bins=size)
    return Network.initial(ramps, UNITS * size, np.sqrt(weights) / STRETCH, FIRST_NOISE, rng)


def _in_embedding(outputs: Floats, sites: Sites) -> Sites:
    """With what the networks' mean leaves."""
    return replace(sites, X=outputs[:, 1:].astype(float), y=sites.y - outputs[:, 0])


def _process(noise: float, scale: float = 1.0) -> Process:
    return Process(Matern(0.5, np.ones(1)), Constant(NOISE_FACTOR * noise), scale)


def _local(process: Process, sites: Sites, neighbours: int) -> VecchiaPosterior:
    index = NeighbourIndex(sites.X, np.ones(sites.X.shape[1]))
    return Vecchia(index, NEIGHBOURS[0], neighbours, 0).condition(process, sites)


def _held_out(network: Network, sites: Sites, count: int, neighbours: int) -> Prediction:
    """Of the last few sites, each given all the others. Variances are in units of the kernel's."""
    outputs = _outputs([network], _axes([network], sites.X), sites.X)
    sites = _in_embedding(outputs, sites)
    rest = _local(_process(noise_of(network)), sites, neighbours).leave_one_out(sites[-count:])
    return rest._replace(mean=outputs[-count:, 0] + rest.mean)


def _squared_error(network: Network, sites: Sites, count: int) -> float:
    errors = _held_out(network, sites, count, NEIGHBOURS[0]).mean - sites.y[-count:]
    return float(errors @ errors)


def _joined(networks: tuple[Network, ...], sites: Sites, scale: float) -> DeepPosterior:
    axes, noise = _axes(networks, sites.X), geometric_mean(map(noise_of, networks))
    sites, process = _in_embedding(_outputs(networks, axes, sites.X), sites), _process(noise, scale)
    if len(sites) <= MOST_EXACT_SITES:
        return DeepPosterior(networks, axes, Exact().condition(process, sites))
    return DeepPosterior(networks, axes, _local(process, sites, NEIGHBOURS[1]))


def _axes(networks: Sequence[Network], X: Floats) -> Floats:
    """The mean of the means, and axes along which a squared distance is the mean of the networks'.

    They are principal axes, which also lets a k-d tree cut where the sites spread.
    """
    outputs = np.hstack([network(X[: SAMPLE // 10]) for network in networks]).astype(float)
    is_mean = np.arange(outputs.shape[1]) % (outputs.shape[1] // len(networks)) == 0
    Z = (outputs - outputs.mean(axis=0))[:, ~is_mean]
    principal = np.linalg.eigh(Z.T @ Z)[1][:, : -AXES - 1 : -1]
    axes = np.zeros((len(is_mean), 1 + principal.shape[1]))
    axes[is_mean, 0], axes[~is_mean, 1:] = 1 / len(networks), principal / np.sqrt(len(networks))
    return axes


def _outputs(networks: Sequence[Network], axes: Floats, X: Floats) -> Floats:
    def of_block(rows: slice) -> Floats:
        outputs: Floats = np.hstack([net(X[rows]) for net in networks]) @ axes.astype(X.dtype)
        return outputs

    return np.vstack(in_threads(of_block, linalg.row_blocks(len(X), 1, 4096)))


def _effects(posterior: DeepPosterior, X: Floats) -> Floats:
    """Half the mean squared change in a prediction, when one feature is drawn again."""
    rows, effects = X[: min(len(X) // 2 + 1, EFFECT_ROWS)], np.zeros(X.shape[1])
    mean = posterior.mean(rows)
    for j in np.unique(np.concatenate([net.ramps.feature[:-1] for net in posterior.networks])):
        changed = rows.copy()
        changed[:, j] = X[::-1][: len(rows), j]
        effects[j] = np.mean((posterior.mean(changed) - mean) ** 2) / 2
    return effects
