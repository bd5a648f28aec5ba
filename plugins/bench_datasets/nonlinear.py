"""Standard test functions of independent inputs.

Each `relevance` is the input's total effect, E[Var(f | all other inputs)], in closed form.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isfinite, pi

import numpy as np

from bench.contracts import Array, Generator, InputError
from bench_datasets.common import (
    Uniform,
    at_least,
    checked_noise,
    count_irrelevant,
    count_relevant,
)
from bench_datasets.conditions import with_conditions

CIRCUIT = {
    "resistance": Uniform(0, 100),
    "frequency": Uniform(40 * pi, 560 * pi),
    "inductance": Uniform(0, 1),
    "capacitance": Uniform(1, 11),
}
BOREHOLE = {
    "rw": Uniform(0.05, 0.15),
    "r": Uniform(100, 50_000),
    "Tu": Uniform(63_070, 115_600),
    "Hu": Uniform(990, 1110),
    "Tl": Uniform(63.1, 116),
    "Hl": Uniform(700, 820),
    "L": Uniform(1120, 1680),
    "Kw": Uniform(9855, 12_045),
}


def _generator(
    function: Callable[[Array], Array],
    inputs: list[Uniform] | dict[str, Uniform],
    m: int,
    noise: float,
    relevance: Sequence[float] | Array | None = None,
) -> Generator:
    return Generator(
        inputs=list(inputs.values()) if isinstance(inputs, dict) else inputs,
        names=list(inputs) if isinstance(inputs, dict) else None,
        function=function,
        noise=checked_noise(noise),
        irrelevant=count_irrelevant(m, len(inputs)),
        relevance=relevance,
    )


@with_conditions
def friedman1(*, m: int = 10, noise: float = 1.0) -> Generator:
    """10 sin(π x0 x1) + 20 (x2 - ½)² + 10 x3 + 5 x4 on U[0, 1) (Friedman, 1991).

    m: features in all; those after the first 5 are irrelevant.
    noise: the noise's standard deviation.
    """
    from scipy.special import sici  # here, so that the other datasets do not wait for SciPy

    def function(x: Array) -> Array:
        x0, x1, x2, x3, x4 = x.T
        return np.asarray(10 * np.sin(pi * x0 * x1) + 20 * (x2 - 0.5) ** 2 + 10 * x3 + 5 * x4)

    # For s = sin(π x0 x1), E[s²] - E[E[s | x1]²] reduces to the sine integral at π and 2π.
    si_pi, si_2pi = sici([pi, 2 * pi])[0]
    pair = 100 * (0.5 - si_2pi / (4 * pi) - (2 * si_pi - si_2pi - 4 / pi) / pi)
    relevance = [pair, pair, 400 / 180, 100 / 12, 25 / 12]
    return _generator(function, [Uniform()] * 5, m, noise, relevance)


def _reactance(x: Array) -> Array:
    _, frequency, inductance, capacitance = x.T
    return np.asarray(frequency * inductance - 1 / (frequency * capacitance))


@with_conditions
def friedman2(*, m: int = 4, noise: float = 125.0) -> Generator:
    """The impedance of a series circuit, √(R² + (ωL - 1/ωC)²) (Friedman, 1991).

    m: features in all; those after the first 4 are irrelevant.
    noise: the noise's standard deviation; the default is a third of the signal's.
    """
    return _generator(lambda x: np.hypot(x[:, 0], _reactance(x)), CIRCUIT, m, noise)


@with_conditions
def friedman3(*, m: int = 4, noise: float = 0.1) -> Generator:
    """The phase shift of a series circuit, arctan((ωL - 1/ωC) / R) (Friedman, 1991).

    m: features in all; those after the first 4 are irrelevant.
    noise: the noise's standard deviation; the default is a third of the signal's.
    """
    return _generator(lambda x: np.arctan2(_reactance(x), x[:, 0]), CIRCUIT, m, noise)


@with_conditions
def ishigami(*, m: int = 6, noise: float = 0.3, a: float = 7.0, b: float = 0.1) -> Generator:
    """sin x0 + a sin² x1 + b x2⁴ sin x0 on U[-π, π); x2 acts only through x0 (Ishigami and Homma).

    m: features in all; those after the first 3 are irrelevant.
    noise: the noise's standard deviation.
    a, b: the function's coefficients.
    """
    if not (isfinite(a) and isfinite(b)):
        raise InputError(f"`a` and `b` must be finite, not {a} and {b}")

    def function(x: Array) -> Array:
        x0, x1, x2 = x.T
        return np.asarray(np.sin(x0) * (1 + b * x2**4) + a * np.sin(x1) ** 2)

    interaction = 8 * b**2 * pi**8 / 225
    relevance = [(1 + b * pi**4 / 5) ** 2 / 2 + interaction, a**2 / 8, interaction]
    return _generator(function, [Uniform(-pi, pi)] * 3, m, noise, relevance)


@with_conditions
def sobol_g(
    *, m: int | None = None, noise: float = 0.0, a: Sequence[float] = (0, 0.5, 3, 9, 99, 99)
) -> Generator:
    """Sobol's g-function, Π (|4 xj - 2| + aj) / (1 + aj) on U[0, 1): kinked, and all interacting.

    m: features in all, by default one for each of `a`; any further ones are irrelevant.
    noise: the noise's standard deviation.
    a: one value for each input; the larger it is, the less that input matters.
    """
    if len(a) == 0:
        raise InputError("`a` needs at least one value")
    for value in a:
        at_least("a", value, 0)
    offsets = np.array(a, dtype=float)
    variances = 1 / (3 * (1 + offsets) ** 2)
    return _generator(
        lambda x: np.prod((np.abs(4 * x - 2) + offsets) / (1 + offsets), axis=1),
        [Uniform()] * len(a),
        len(a) if m is None else m,
        noise,
        relevance=variances / (1 + variances) * np.prod(1 + variances),
    )


@with_conditions
def borehole(*, m: int = 8, noise: float = 0.0) -> Generator:
    """Water flow through a borehole, from 8 uniform inputs in physical units (Harper and Gupta).

    m: features in all; those after the first 8 are irrelevant.
    noise: the noise's standard deviation, in m³ a year; the signal's is 46.
    """

    def function(x: Array) -> Array:
        rw, r, tu, hu, tl, hl, length, kw = x.T
        resistance = np.log(r / rw) * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw)
        return np.asarray(2 * pi * tu * (hu - hl) / resistance)

    return _generator(function, BOREHOLE, m, noise)


@with_conditions
def equal_sines(*, m: int = 8, noise: float = 0.3, relevant: int | None = None) -> Generator:
    """Σ Aj sin(φj xj) on U[-1, 1): equally important terms, from almost linear to a full wave.

    φ runs evenly from π/10 to π and each term has variance 1 (after Paananen et al., 2019).

    m: features in all.
    noise: the noise's standard deviation.
    relevant: the number of terms; by default 8, or `m` if that is less.
    """
    terms = count_relevant(relevant, m, default=8)
    frequencies = np.linspace(pi / 10, pi, terms)
    amplitudes = (0.5 - np.sin(2 * frequencies) / (4 * frequencies)) ** -0.5
    return _generator(
        lambda x: np.sin(x * frequencies) @ amplitudes,
        [Uniform(-1, 1)] * terms,
        m,
        noise,
        relevance=np.ones(terms),
    )
