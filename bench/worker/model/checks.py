"""The regressor contract as checks. Each raises what it saw go wrong."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from bench.contracts import Array, Feature
from bench.protocol.arrays import TrainingSet
from bench.protocol.outcomes import PluginError
from bench.protocol.predictive import Predictive
from bench.protocol.recipes import Split
from bench.protocol.requests import CheckName, RunCheck
from bench.protocol.transform import TargetTransform
from bench.support.seeds import seed_globals
from bench.worker.fitted import Fitted, as_inputs
from bench.worker.model.holdout import Examples
from bench.worker.model.training import Trainer
from bench.worker.session import Session

_ROWS, _NOISE = 120, 0.3


Train: TypeAlias = Callable[[Any, Array], Fitted]
Draw: TypeAlias = Callable[..., tuple[Any, Array]]


def run_check(session: Session, request: RunCheck) -> str:
    session.load(request.model.plugin)
    session.begin("being checked", "seconds")
    trainer = Trainer(request.model, random_state=0)

    def train(X: Any, y: Array) -> Fitted:
        rows = np.arange(len(y))
        columns = _columns(X.shape[1]) if request.model.inputs == "frame" else None
        source = TrainingSet(np.array(X), y, TargetTransform(), rows, rows, columns)
        return trainer(Examples(source, X, y, Split(), 0, 0)).members[0]

    def draw(m: int = 3, seed: int = 0, scale: float = 1) -> tuple[Any, Array]:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((_ROWS, m))
        y = scale * (X[:, 0] + _NOISE * rng.standard_normal(_ROWS))
        return as_inputs(X, _columns(m) if request.model.inputs == "frame" else None), y

    return _CHECKS[request.name](train, draw) or ""


def _columns(count: int) -> list[Feature]:
    return [Feature(f"x{j}") for j in range(count)]


def _shapes(train: Train, draw: Draw) -> None:
    for m in (3, 1):
        model = train(*draw(m))
        for rows in (7, 1):
            model.predict(draw(m, seed=1)[0][:rows])


def _determinism(train: Train, draw: Draw) -> None:
    answers = []
    for global_seed in (1, 2):
        seed_globals(global_seed, repeat=0)
        answers.append(train(*draw()).predict(draw(seed=1)[0]))
    _require_close(answers[0], answers[1], 1e-9, "two fits with one seed")


def _untouched_inputs(train: Train, draw: Draw) -> None:
    (X, y), (X_test, _) = draw(), draw(seed=1)
    model = train(X, y)
    model.predict(X_test)
    with suppress(PluginError):  # which other checks report
        model.predictive(X_test, np.zeros(_ROWS))
    originals = (*draw(), draw(seed=1)[0])
    names = ("fit changed X", "fit changed y", "predict changed X")
    for name, given, original in zip(names, (X, y, X_test), originals, strict=True):
        if not np.array_equal(given, original):
            raise PluginError(name)


def _independent_rows(train: Train, draw: Draw) -> None:
    model, (X, _) = train(*draw()), draw(seed=1)
    few = model.predict(X[:5].copy())
    _require_close(few, model.predict(X)[:5], 1e-4, "five rows alone and the same among others")


def _deviation(train: Train, draw: Draw) -> str | None:
    # At two scales, because near 1 a variance and a deviation look alike.
    spreads, errors, residuals = [], [], []
    for scale in (0.3, 10):
        model, (X, y) = train(*draw(scale=scale)), draw(seed=1, scale=scale)
        if (deviation := model.std(X.copy())) is None:
            return "it has no return_std"
        spreads.append(np.median(deviation))
        errors.append(_rmse(model, X, y))
        residuals.append(_rmse(model, *draw(scale=scale)))
    seen = "for errors of {:.2g} and {:.2g} it gives {:.2g} and {:.2g}".format(*errors, *spreads)
    if spreads[1] / (errors[1] / errors[0]) ** 1.5 > spreads[0]:
        raise PluginError(f"{seen}: this is a variance")
    # A model that overfits takes its small residuals for the noise, which breaks no contract.
    if (np.array(spreads) < np.minimum(errors, residuals) / 2).all():
        raise PluginError(f"{seen}: this is too small, as if the noise were left out")
    return None


def _quantiles(train: Train, draw: Draw) -> str | None:
    model, (X, y) = train(*draw()), draw(seed=1)
    if not hasattr(model.regressor, "predict_quantiles"):
        return "it has no predict_quantiles"
    found = model.by_quantiles(X.copy(), model.predict(X.copy()))
    alone = np.ravel(model.regressor.predict_quantiles(X.copy(), np.array([0.9])))
    _require_close(alone, found.quantile(0.9), 0.1, "its 0.9 quantiles, alone and among others,")
    _require_some_coverage(found, y)
    return None


def _distribution(train: Train, draw: Draw) -> str | None:
    model, (X, y) = train(*draw(scale=10)), draw(seed=1, scale=10)
    if not hasattr(model.regressor, "predict_distribution"):
        return "it has no predict_distribution"
    _require_some_coverage(model.by_distribution(X.copy(), model.predict(X.copy())), y)
    if hasattr(own := model.regressor.predict_distribution(X.copy()), "logpdf"):
        # Between two quantiles, the density must sum to the difference of their levels.
        low, high = own.ppf(0.25), own.ppf(0.75)
        steps = (low + (high - low) * share for share in (np.arange(50) + 0.5) / 50)
        mass = np.median(np.mean([np.exp(own.logpdf(at)) for at in steps], axis=0) * (high - low))
        if not abs(mass - 0.5) < 0.05:
            raise PluginError(f"between its quartiles, exp(logpdf) sums to {mass:.2g}, and not 0.5")
    return None


def _require_some_coverage(found: Predictive, y: Array) -> None:
    low, high = found.interval(0.99)
    if (held := np.mean((low <= y) & (y <= high))) < 0.5:
        raise PluginError(f"its 99% intervals hold {held:.0%} of new rows, as if without the noise")


def _rmse(model: Fitted, X: Array, y: Array) -> float:
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def _attributes(train: Train, draw: Draw) -> str | None:
    X, y = draw()
    model = train(X, y)
    support = getattr(model.regressor, "support_", None)
    if support is not None and np.asarray(support).dtype == bool and np.size(support) != X.shape[1]:
        raise PluginError(f"support_ has {np.size(support)} values for {X.shape[1]} features")
    if model.attributes(X.shape[1]).relevance is None:
        return "it has none, so only its effects are measured"
    return None


def _require_close(first: Array, second: Array, tolerance: float, what: str) -> None:
    if (gap := np.abs(first - second).max()) > tolerance:
        raise PluginError(f"{what} differ by {gap:.2g}")


_CHECKS: dict[CheckName, Callable[[Train, Draw], str | None]] = {
    "shapes": _shapes,
    "seed": _determinism,
    "inputs": _untouched_inputs,
    "rows": _independent_rows,
    "deviation": _deviation,
    "quantiles": _quantiles,
    "distribution": _distribution,
    "relevance": _attributes,
}
"""Each returns why it does not apply, if it does not."""
