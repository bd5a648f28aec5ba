"""A Gaussian process, and the protocol of the solvers that condition it on data.

The targets have the covariance s²A, where A holds the kernel's values and, on its diagonal, the
noise. Replicates with d degrees of freedom and the scatter S add S/g to yᵀA⁻¹y and d ln g to
ln |A|, where g is the noise, which must then be the same at every input.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bench_scratch import linalg
from bench_scratch.estimator import Model, Prediction
from bench_scratch.gp.kernels import Constant, Kernel, Matern
from bench_scratch.inputs import EPSILON, Floats
from bench_scratch.sites import Sites
from bench_scratch.state import Part, part

CERTAIN = 1e8
"""Known noise counts as noise that this many replicates have measured."""


@part("process")
class Process(Part):
    """y = f(x) + ε, with cov(f(x), f(x')) = s² kernel(x, x') and var ε = s² noise(x, x)."""

    kernel: Kernel
    noise: Kernel
    scale: float = 1.0
    """s²."""

    @classmethod
    def ard(cls, nu: float, theta: Floats, scale: float = 1.0) -> Process:
        """With θ = (w₁, ..., w_M, g): a weight 1/l² for each feature, and the noise g = σ²/s²."""
        return cls(Matern(nu, theta[:-1]), Constant(float(theta[-1])), scale)

    @property
    def parameters(self) -> Floats:
        return np.append(self.kernel.parameters, self.noise.parameters)

    def site_noise(self, sites: Sites) -> Floats:
        """Of each site's mean target, in units of s²."""
        return self.noise.diagonal(sites.X) / sites.weights + sites.extra_noise

    def prediction(self, X: Floats, mean: Floats, latent: Floats) -> Prediction:
        """From the variance of f in units of s², which rounding may have made negative."""
        noise = self.scale * self.noise.diagonal(X)
        return Prediction(mean, self.scale * np.maximum(latent, 0.0), noise)


class Fit(NamedTuple):
    """What the evidence needs of A."""

    misfit: float
    """yᵀA⁻¹y."""
    log_determinant: float
    penalty: float = 0.0
    """In nats, by which an approximation makes sure that it is a lower bound."""

    def loss(self, rows: float, scale: float) -> float:
        """-ln N(y | 0, s²A)."""
        normaliser = rows * math.log(2 * math.pi * scale)
        return 0.5 * (self.misfit / scale + self.log_determinant + normaliser) + self.penalty

    def with_replicates(self, count: float, scatter: float, process: Process) -> Fit:
        if not count:
            return self
        (g,) = process.noise.parameters.tolist()
        return Fit(self.misfit + scatter / g, self.log_determinant + count * math.log(g), self[2])

    def log_evidence(self, process: Process, sites: Sites) -> float:
        whole = self.with_replicates(sites.rows - len(sites), float(sites.scatter.sum()), process)
        return -whole.loss(sites.rows, process.scale)


class Posterior(Model):
    """A process that has been conditioned on some sites."""

    process: Process
    log_evidence: float

    @abstractmethod
    def covariance(self, X: Floats) -> Floats:
        """Of f."""

    @abstractmethod
    def leave_one_out(self, last: Sites) -> Prediction:
        """At the last few of its sites, each given all the others."""

    def rough_leave_one_out(self, last: Sites) -> Prediction:
        """Near enough to show how errors compare with their variances."""
        return self.leave_one_out(last)


@dataclass(frozen=True)
class Family:
    """The processes among which a search chooses, by their free parameters θ."""

    start: Process
    ties: Floats | None = None
    """Parameters × θ, with a 1 where a parameter is that entry of θ. None frees them all."""
    learns_scale: bool = True
    """Whether s² takes its best value at each θ, which is yᵀA⁻¹y / N, or stays as it is."""
    known_noise: float | None = None
    """σ², where the scale is learned. Then g = σ²/s² stands for s²."""
    weight: float = 1.0
    """That of a typical row. θ holds its noise, so that the weights' own scale changes nothing."""

    @property
    def learns_noise(self) -> bool:
        if self.ties is None:
            return self.known_noise is None
        return bool(self.ties[len(self.start.kernel.parameters) :].any())

    def at(self, theta: Floats) -> tuple[Kernel, Kernel]:
        if self.ties is not None:
            theta = np.where(self.ties.any(axis=1), self.ties @ theta, self.start.parameters)
        size = len(self.start.kernel.parameters)
        return self.start.kernel.at(theta[:size]), self.start.noise.at(theta[size:] * self.weight)

    def pull_back(self, derivatives: Floats) -> Floats:
        """From those in the parameters, along the last axis, to those in θ. It overwrites them."""
        derivatives[..., -1] *= self.weight
        return derivatives if self.ties is None else derivatives @ self.ties


class Evidence(ABC):
    """-ln p(y | θ). `loss` moves it to a θ. The rest read there, and `gradient` comes last."""

    process: Process
    """At the present θ."""
    tolerance = 0.0
    """The nats that do not matter to the search. A solver may save time by being less exact."""

    def __init__(self, family: Family, sites: Sites, least_noise: float | None = None) -> None:
        self.family, self.sites = family, sites
        self.least_noise = least_noise or linalg.least_noise(len(sites))
        """As a share of the kernel's variance. Less would be lost in rounding."""
        self._replicates, self._scatter = sites.rows - len(sites.y), float(sites.scatter.sum())
        if family.known_noise is not None:
            self._replicates, self._scatter = int(CERTAIN), CERTAIN * family.known_noise
        self._rows = len(sites) + self._replicates
        self._floor = self.least_noise * family.start.kernel.diagonal(sites.X)
        self._theta: Floats | None = None
        self._loss = math.inf

    def loss(self, theta: Floats) -> float:
        """Infinite where rounding leaves A indefinite."""
        if theta is self._theta:
            return self._loss
        self._theta, self.process = None, Process(*self.family.at(theta), self.family.start.scale)
        self._noise = np.maximum(self.process.site_noise(self.sites), self._floor)
        try:
            self._fit = self._factorise()
        except np.linalg.LinAlgError:
            return math.inf
        fit = self._fit.with_replicates(self._replicates, self._scatter, self.process)
        if self.family.learns_scale:
            scale = max(fit.misfit / self._rows, EPSILON**2)  # A constant y has no misfit.
            self.process = Process(self.process.kernel, self.process.noise, scale)
        self._theta, self._loss = theta, fit.loss(self._rows, self.process.scale)
        return self._loss

    def feasible(self, theta: Floats) -> Floats:
        """Move to a θ from which a descent can set out: A has a factor, and known noise holds."""
        floor = self._floor
        for jitter in 10.0 ** np.arange(8):
            self._floor = jitter * floor
            if math.isfinite(self.loss(theta)):
                break
        else:
            self._floor = floor
        if self.family.known_noise is not None:
            known = self.family.known_noise / self.family.weight
            theta = np.append(theta[:-1], known / max(self._fit.misfit / len(self.sites), known))
        return theta

    def gradient(self) -> Floats:
        """It may use up the factor."""
        self._theta = None
        gradient = self._gradient()
        if self._replicates:
            g = float(self.process.noise.parameters[0])
            gradient[-1] += 0.5 * (self._replicates - self._scatter / (self.process.scale * g)) / g
        return self.family.pull_back(gradient)

    def information(self) -> Floats:
        """An estimate of the Hessian that is never indefinite."""
        whole = self._information()
        if self._replicates:  # They measure ln s²g.
            g = float(self.process.noise.parameters[0])
            along = np.array([1 / g, 1.0])
            whole[-2:, -2:] += np.outer(along, along) * self._scatter / (2 * self.process.scale * g)
        H = whole[:-1, :-1]
        if self.family.learns_scale and whole[-1, -1] > 0:
            H -= whole[-1, :-1, None] * (whole[-1, :-1] / whole[-1, -1])
        return self.family.pull_back(self.family.pull_back(H).T)

    def residuals(self) -> Floats:
        """Each site's target less its mean, if the solver has those at hand."""
        raise NotImplementedError

    def _noise_slopes(self) -> Floats:
        """Sites × the noise's parameters."""
        counted = (self._noise >= self._floor) / self.sites.weights
        slopes: Floats = self.process.noise.diagonal_slopes(self.sites.X) * counted[:, None]
        return slopes

    @abstractmethod
    def _factorise(self) -> Fit: ...

    @abstractmethod
    def _gradient(self) -> Floats:
        """In the kernel's parameters and then the noise's, without the replicates."""

    def _information(self) -> Floats:
        """On the parameters and then ln s². A solver without it is searched by L-BFGS-B."""
        raise NotImplementedError


class Solver(Protocol):
    def evidence(self, family: Family, sites: Sites) -> Evidence: ...

    def condition(self, process: Process, sites: Sites) -> Posterior: ...
