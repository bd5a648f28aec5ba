"""Parameters that the random designs share: other kinds of noise, and test rows from elsewhere."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Literal, cast, get_type_hints

import numpy as np

from bench.contracts import Array, Distribution, Generator, InputError
from bench_datasets.common import Uniform, at_least

NoiseShape = Literal["gaussian", "heavy-tailed", "skewed"]


def _under_conditions(
    generator: Generator,
    *,
    noise_shape: NoiseShape = "gaussian",
    noise_ratio: float = 1.0,
    test_shift: float = 0.0,
) -> Generator:
    """
    noise_shape: "heavy-tailed" is Student's t with 3 degrees of freedom, and "skewed" is
        exponential. Each has mean 0 and the standard deviation `noise`.
    noise_ratio: the noise is this many times as large at the top of the first input as at its
        bottom. Over all rows, its standard deviation stays `noise`.
    test_shift: in the test rows, each of the function's inputs is higher by this many of its
        standard deviations.
    """
    at_least("noise_ratio", noise_ratio, 1)
    at_least("test_shift", test_shift, 0)
    if not generator.noise and (noise_shape != "gaussian" or noise_ratio > 1):
        raise InputError("`noise` must be above 0 to have a `noise_shape` or a `noise_ratio`")
    return replace(
        generator,
        noise=_shaped(cast(float, generator.noise), noise_shape),
        noise_scale=_growing(generator.inputs, noise_ratio) if noise_ratio > 1 else None,
        test_inputs=_shifted(generator.inputs, test_shift) if test_shift else None,
    )


def with_conditions(dataset: Callable[..., Generator]) -> Callable[..., Generator]:
    """Add those keywords to a dataset whose inputs are `Uniform`, or sampled standard normals."""
    own, hints = inspect.signature(dataset), get_type_hints(_under_conditions)
    _, *shared = inspect.signature(_under_conditions).parameters.values()

    @wraps(dataset)
    def extended(**params: Any) -> Generator:
        conditions = {each.name: params.pop(each.name, each.default) for each in shared}
        return _under_conditions(dataset(**params), **conditions)

    # A suite is checked against the signature, and `list` prints the docstring.
    typed = (each.replace(annotation=hints[each.name]) for each in shared)
    vars(extended)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *typed])
    extended.__doc__ = f"{inspect.getdoc(dataset)}\n{inspect.getdoc(_under_conditions)}"
    return extended


def _shaped(std: float, shape: NoiseShape) -> float | Distribution:
    if shape == "gaussian":
        return std
    from scipy import stats  # here, so that Gaussian noise does not wait for it

    shapes = {"heavy-tailed": stats.t(3, 0, std / math.sqrt(3)), "skewed": stats.expon(-std, std)}
    return cast(Distribution, shapes[shape])


def _growing(
    inputs: Sequence[Any] | Callable[..., Array], ratio: float
) -> Callable[[Array], Array]:
    """c r^(u - 1), where u is the first input's quantile level.

    As u is uniform, the mean square is c² (1 - r⁻²) / (2 ln r), which c makes 1.
    """
    from scipy.special import ndtr

    level, rate = ndtr if callable(inputs) else inputs[0].cdf, math.log(ratio)
    top = math.sqrt(2 * rate / -math.expm1(-2 * rate))
    return lambda x: np.asarray(top * ratio ** (level(x[:, 0]) - 1))


def _shifted(
    inputs: Sequence[Any] | Callable[..., Array], shift: float
) -> list[Uniform] | Callable[..., Array]:
    """Upwards, so that a physical quantity stays positive."""
    if callable(inputs):
        return lambda rng, rows: inputs(rng, rows) + shift
    return [Uniform(x.low + shift * x.std, x.high + shift * x.std) for x in inputs]
