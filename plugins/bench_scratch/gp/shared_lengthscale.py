"""The exact evidence as a function of (w, g), where every feature has the same w.

A spectrum's signal lies in small differences among many channels. A prior charges for each of them,
and would rather call that signal noise. One lengthscale for all needs no prior, and cannot overfit.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from bench_scratch.gp.evidence import Evidence
from bench_scratch.gp.kernels import Kernel
from bench_scratch.inputs import Floats
from bench_scratch.sites import Sites


class SharedLengthscale:
    """To an optimiser, it is the evidence of a table with one feature."""

    def __init__(self, sites: Sites, kernel: Kernel) -> None:
        # Only distances matter, and a rotation keeps them in no more columns than there are rows.
        rotated = qr(sites.X.T, mode="r")[0][: len(sites)].T
        self._evidence = Evidence(replace(sites, X=rotated), kernel)
        self.X, self.y = rotated[:, :1], sites.y

    def factorisable(self, theta: Floats) -> Floats:
        return self._evidence.factorisable(self._expanded(theta))[-2:]

    def loss(self, theta: Floats) -> float:
        return self._evidence.loss(self._expanded(theta))

    def information(self) -> Floats:
        return self._reduced(self._reduced(self._evidence.information()).T)

    def gradient(self) -> Floats:
        return self._reduced(self._evidence.gradient())

    def _expanded(self, theta: Floats) -> Floats:
        return theta.repeat([self._evidence.X.shape[1], 1])

    def _reduced(self, by_theta: Floats) -> Floats:
        return np.array([by_theta[:-1].sum(axis=0), by_theta[-1]])
