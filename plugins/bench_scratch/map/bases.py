"""Bases that expand each feature into several columns, for a model that is a sum of curves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bench_scratch.inputs import Floats, require_finite
from bench_scratch.state import Part, part


class Basis(Part, ABC):
    """`degree` columns for each feature in turn, after a column of ones if `constant` is set."""

    degree: int
    constant: bool

    @abstractmethod
    def terms(self, X: Floats) -> Floats:
        """An array of rows × features × degree."""

    @abstractmethod
    def term_name(self, name: str, term: int) -> str: ...

    def design(self, X: Floats) -> Floats:
        require_finite(X, "X")
        columns = self.terms(X).reshape(len(X), -1)
        return np.hstack([np.ones((len(X), 1)), columns]) if self.constant else columns

    def weight_names(self, feature_names: Sequence[str]) -> list[str]:
        names = [
            self.term_name(name, term) for name in feature_names for term in range(self.degree)
        ]
        return ["1", *names] if self.constant else names

    def relevance(self, design: Floats, weights: Floats) -> Floats:
        """The standard deviation of each feature's curve over the rows."""
        first, shape = int(self.constant), (-1, self.degree)
        terms = design[:, first:].reshape(len(design), *shape)
        curves = np.einsum("ijk,jk->ij", terms, weights[first:].reshape(shape))
        deviations: Floats = curves.std(axis=0)
        return deviations


@part("polynomial basis")
class Polynomial(Basis):
    """x, x², ... up to the degree."""

    degree: int
    constant: bool

    @classmethod
    def of(cls, X: Floats, degree: int, constant: bool) -> Polynomial:
        return cls(degree, constant)

    def terms(self, X: Floats) -> Floats:
        powers = np.empty((*X.shape, self.degree))
        powers[..., 0] = X
        try:
            with np.errstate(over="raise"):
                for term in range(1, self.degree):
                    np.multiply(powers[..., term - 1], X, out=powers[..., term])
        except FloatingPointError:
            raise ValueError(
                f"X to the power {self.degree} overflows float64. Rescale X or lower the degree."
            ) from None
        return powers

    def term_name(self, name: str, term: int) -> str:
        return f"{name}^{term + 1}" if term else name


@part("gaussian basis")
class Gaussian(Basis):
    """exp(-(x - c)²/2s²), with centres c spread evenly over the training range, s apart."""

    degree: int
    constant: bool
    centres: Floats
    widths: Floats

    @classmethod
    def of(cls, X: Floats, degree: int, constant: bool) -> Gaussian:
        require_finite(X, "X")
        low, extent = X.min(axis=0), np.ptp(X, axis=0)
        positions = np.linspace(0.0, 1.0, degree) if degree > 1 else np.array([0.5])
        widths = np.where(extent > 0, extent / max(degree - 1, 1), np.inf)
        return cls(degree, constant, low[:, None] + extent[:, None] * positions, widths)

    def terms(self, X: Floats) -> Floats:
        distances = (X[..., None] - self.centres) / self.widths[:, None]
        bumps: Floats = np.exp(-0.5 * distances**2)
        return bumps

    def term_name(self, name: str, term: int) -> str:
        return f"{name} bump {term + 1}"


BASES: dict[str, type[Polynomial | Gaussian]] = {"polynomial": Polynomial, "gaussian": Gaussian}
