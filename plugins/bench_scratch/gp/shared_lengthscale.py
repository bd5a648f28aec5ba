"""The exact evidence as a function of (w, g), where every feature has the same w.

A spectrum's signal lies in small differences among many channels. A prior charges for each of them,
and would rather call that signal noise. One lengthscale for all needs no prior, and cannot overfit.
"""

from __future__ import annotations

import numpy as np

from bench_scratch.gp.evidence import Evidence
from bench_scratch.inputs import Floats


class SharedLengthscale:
    """To an optimiser, it is the evidence of a table with one feature."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._m = evidence, evidence.X.shape[1]
        self.X, self.y = evidence.X[:, :1], evidence.y

    def expanded(self, theta: Floats) -> Floats:
        """(w/M, ..., w/M, g), so that w means the same for any number of features."""
        return np.append(np.full(self._m, theta[0] / self._m), theta[1])

    def factorisable(self, theta: Floats) -> Floats:
        return np.array([theta[0], self._evidence.factorisable(self.expanded(theta))[-1]])

    def loss(self, theta: Floats) -> float:
        return self._evidence.loss(self.expanded(theta))

    def information(self) -> Floats:
        return self._reduced(self._reduced(self._evidence.information()).T)

    def gradient(self) -> Floats:
        return self._reduced(self._evidence.gradient())

    def _reduced(self, by_theta: Floats) -> Floats:
        return np.array([by_theta[:-1].mean(axis=0), by_theta[-1]])
