"""scikit-learn's kernel objects as a search, and as a description that can be saved."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from sklearn.gaussian_process import kernels as theirs

from bench_scratch.gp import kernels as ours
from bench_scratch.gp.priors import Bounded
from bench_scratch.gp.process import Family, Process
from bench_scratch.gp.search import Search
from bench_scratch.inputs import Floats

SUPPORTED: dict[str, Any] = {
    kind.__name__: kind
    for kinds in (
        (theirs.RBF, theirs.Matern, theirs.RationalQuadratic, theirs.ExpSineSquared),
        (theirs.DotProduct, theirs.ConstantKernel, theirs.WhiteKernel, theirs.Sum, theirs.Product),
    )
    for kind in kinds
}
POWERS = {"length_scale": -2.0, "sigma_0": 2.0}
"""Our parameters are these powers of theirs."""


class _Term(NamedTuple):
    kernel: ours.Kernel
    sources: list[int]
    """For each parameter, its place in their θ, or -1 if it is fixed."""


def search_for(kernel: Any, features: int, known_noise: float | None, max_iter: int) -> Search:
    """Known noise adds to any that the kernel has. With neither, there is scikit-learn's 1e-10."""
    signal, noise = _split(kernel, features, count())
    if known_noise is not None or noise is None:
        noise = _add(noise, _fixed(1e-10 if known_noise is None else known_noise))
    signal, noise, names = signal or _fixed(0.0), noise or _fixed(0.0), _free_names(kernel)
    powers = np.array([POWERS.get(name, 1.0) for name in names])
    with np.errstate(divide="ignore", over="ignore"):
        ends = np.exp(kernel.bounds.reshape(-1, 2) * powers[:, None]).clip(1e-100, 1e100)
        least, most = np.sort(ends, axis=1).T
        start = np.exp(kernel.theta * powers).clip(least, most)
    ties = np.equal.outer(signal.sources + noise.sources, np.arange(len(start))).astype(float)
    family = Family(Process(signal.kernel, noise.kernel), ties, learns_scale=False)
    periods = [i for i, name in enumerate(names) if name == "periodicity"]
    return Search(family, Bounded(least, most), start, max_iter, periods)


def fitted(kernel: Any, theta: Floats) -> Any:
    """Their kernel at our θ."""
    powers = [POWERS.get(name, 1.0) for name in _free_names(kernel)]
    return kernel.clone_with_theta(np.log(theta) / powers)


def describe(kernel: Any) -> str:
    """As JSON. A part is its name and its settings."""
    return json.dumps(kernel, default=_plain)


def build(description: str) -> Any:
    def of_part(part: dict[str, Any]) -> Any:
        bounds = {k: tuple(v) for k, v in part.items() if k.endswith("_bounds") and v != "fixed"}
        return SUPPORTED[part.pop("kernel")](**part | bounds)

    return json.loads(description, object_hook=of_part)


def _plain(value: Any) -> Any:
    if isinstance(value, theirs.Kernel):
        return {"kernel": _name(value), **value.get_params(deep=False)}
    return value.tolist()


def _free_names(kernel: Any) -> list[str]:
    free = [each for each in kernel.hyperparameters if not each.fixed]
    return [each.name.split("__")[-1] for each in free for _ in range(each.n_elements)]


def _name(kernel: Any) -> str:
    """A subclass may compute anything, so it is refused too."""
    if SUPPORTED.get(name := type(kernel).__name__) is not type(kernel):
        raise ValueError(f"The kernel {name} is not supported. These are: {', '.join(SUPPORTED)}.")
    return name


def _split(kernel: Any, features: int, places: Iterator[int]) -> tuple[_Term | None, _Term | None]:
    """The part that is the same for any two rows at one input, and the white noise."""
    name = _name(kernel)
    if name in ("Sum", "Product"):
        (a, white_a), (b, white_b) = (_split(k, features, places) for k in (kernel.k1, kernel.k2))
        if name == "Sum":
            return _add(a, b), _add(white_a, white_b)
        return _times(a, b), _add(_times(white_a, _add(b, white_b)), _times(a, white_b))
    fixed = [each.fixed for each in kernel.hyperparameters for _ in range(each.n_elements)]
    sources = [-1 if is_fixed else next(places) for is_fixed in fixed]
    term = _Term(_leaf(name, kernel, features), sources)
    return (None, term) if name == "WhiteKernel" else (term, None)


def _leaf(name: str, kernel: Any, features: int) -> ours.Kernel:
    """Its parameters are in the order of their hyperparameters."""
    values = np.hstack([getattr(kernel, each.name) for each in kernel.hyperparameters], dtype=float)
    may_be_zero = name in ("DotProduct", "ConstantKernel", "WhiteKernel")
    if not ((values >= 0 if may_be_zero else values > 0) & np.isfinite(values)).all():
        raise ValueError(f"The parameters of {kernel} must be positive and finite.")
    if name in ("RBF", "Matern"):
        if len(values) not in (1, features):
            raise ValueError(f"{kernel} has {len(values)} lengthscales, for {features} features.")
        return ours.Matern(float(getattr(kernel, "nu", np.inf)), values**-2, by_differences=True)
    if len(values) != len(kernel.hyperparameters):
        raise ValueError(f"{name} takes one number for each parameter.")
    first, last = float(values[0]), float(values[-1])
    if name == "RationalQuadratic":
        return ours.RationalQuadratic(first, last**-2)
    if name == "ExpSineSquared":
        return ours.Periodic(first**-2, last)
    if name == "DotProduct":
        return ours.Constant(first**2) + ours.Linear(np.ones(features))
    return ours.Constant(first)


def _fixed(variance: float) -> _Term:
    return _Term(ours.Constant(variance), [-1])


def _add(a: _Term | None, b: _Term | None) -> _Term | None:
    return _Term(a.kernel + b.kernel, a.sources + b.sources) if a and b else a or b


def _times(a: _Term | None, b: _Term | None) -> _Term | None:
    return _Term(a.kernel * b.kernel, a.sources + b.sources) if a and b else None
