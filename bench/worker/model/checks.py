"""The regressor contract as checks. Each raises what it saw go wrong."""

from collections.abc import Callable

import numpy as np

from bench.contracts import Array
from bench.protocol.outcomes import PluginError
from bench.protocol.requests import CheckName, RunCheck
from bench.support.seeds import seed_globals
from bench.worker.fitted import Fitted
from bench.worker.model.training import Trainer
from bench.worker.session import Session

_ROWS, _NOISE = 120, 0.3


def run_check(session: Session, request: RunCheck) -> str:
    session.load(request.model.plugin)
    session.begin("being checked", "seconds")
    return _CHECKS[request.name](Trainer(request.model, random_state=0)) or ""


def _data(m: int = 3, seed: int = 0, scale: float = 1) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((_ROWS, m))
    return X, scale * (X[:, 0] + _NOISE * rng.standard_normal(_ROWS))


def _shapes(train: Trainer) -> None:
    for m in (3, 1):
        model = train(*_data(m))
        for rows in (7, 1):
            model.predict(_data(m, seed=1)[0][:rows])


def _determinism(train: Trainer) -> None:
    answers = []
    for global_seed in (1, 2):
        seed_globals(global_seed, repeat=0)
        answers.append(train(*_data()).predict(_data(seed=1)[0]))
    _require_close(answers[0], answers[1], 1e-9, "two fits with one seed")


def _untouched_inputs(train: Trainer) -> None:
    (X, y), (X_test, _) = _data(), _data(seed=1)
    model = train(X, y)
    model.predict(X_test)
    model.deviation(X_test)
    originals = (*_data(), _data(seed=1)[0])
    names = ("fit changed X", "fit changed y", "predict changed X")
    for name, given, original in zip(names, (X, y, X_test), originals, strict=True):
        if not np.array_equal(given, original):
            raise PluginError(name)


def _independent_rows(train: Trainer) -> None:
    model, (X, _) = train(*_data()), _data(seed=1)
    few = model.predict(X[:5].copy())
    _require_close(few, model.predict(X)[:5], 1e-4, "five rows alone and the same among others")


def _deviation(train: Trainer) -> str | None:
    # At two scales, because near 1 a variance and a deviation look alike.
    spreads, errors, residuals = [], [], []
    for scale in (0.3, 10):
        model, (X, y) = train(*_data(scale=scale)), _data(seed=1, scale=scale)
        if (deviation := model.deviation(X.copy())) is None:
            return "it has no return_std, so metrics of uncertainty stay empty"
        spreads.append(np.median(deviation))
        errors.append(_rmse(model, X, y))
        residuals.append(_rmse(model, *_data(scale=scale)))
    seen = "for errors of {:.2g} and {:.2g} it gives {:.2g} and {:.2g}".format(*errors, *spreads)
    if spreads[1] / (errors[1] / errors[0]) ** 1.5 > spreads[0]:
        raise PluginError(f"{seen}: this is a variance")
    # A model that overfits takes its small residuals for the noise, which breaks no contract.
    if (np.array(spreads) < np.minimum(errors, residuals) / 2).all():
        raise PluginError(f"{seen}: this is too small, as if the noise were left out")
    return None


def _rmse(model: Fitted, X: Array, y: Array) -> float:
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def _attributes(train: Trainer) -> str | None:
    X, y = _data()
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


_CHECKS: dict[CheckName, Callable[[Trainer], str | None]] = {
    "shapes": _shapes,
    "seed": _determinism,
    "inputs": _untouched_inputs,
    "rows": _independent_rows,
    "deviation": _deviation,
    "relevance": _attributes,
}
"""Each returns why it does not apply, if it does not."""
