"""The regressor contract as checks. Each runs in a worker, and raises what it saw go wrong."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.contracts import Array
from bench.jobs import Entrant, Plugin, Record
from bench.measure.loading import Failure
from bench.measure.model import Trainer
from bench.measure.preparation import Feature, Preparation
from bench.measure.seeds import seed_globals
from bench.measure.session import Session

_ROWS, _NOISE = 120, 0.3


@dataclass(frozen=True)
class Check:
    title: str
    fix: str
    verify: Callable[[Trainer], str | None]
    """Returns why the check does not apply, if it does not."""


def titles(session: Session) -> Record:
    return {"checks": [{"title": check.title, "fix": check.fix} for check in CHECKS]}


def run(session: Session, plugin: Plugin, index: int) -> Record:
    session.load(plugin)
    session.begin("being checked", "seconds")
    remark = CHECKS[index].verify(Trainer(Entrant(plugin, {}), random_state=0))
    return {"status": "ok", "reason": remark or ""}


def _data(m: int = 3, seed: int = 0, scale: float = 1) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((_ROWS, m))
    return X, scale * (X[:, 0] + _NOISE * rng.standard_normal(_ROWS))


def _shapes(train: Trainer) -> None:
    for m in (3, 1):
        model = train(*_data(m), ())
        for rows in (7, 1):
            model.predict(_data(m, seed=1)[0][:rows])


def _determinism(train: Trainer) -> None:
    answers = []
    for global_seed in (1, 2):
        seed_globals(global_seed, repeat=0)
        answers.append(train(*_data(), ()).predict(_data(seed=1)[0]))
    _require_close(answers[0], answers[1], 1e-9, "two fits with one seed")


def _untouched_inputs(train: Trainer) -> None:
    (X, y), (X_test, _) = _data(), _data(seed=1)
    model = train(X, y, ())
    model.predict(X_test)
    model.deviation(X_test)
    originals = (*_data(), _data(seed=1)[0])
    names = ("fit changed X", "fit changed y", "predict changed X")
    for name, given, original in zip(names, (X, y, X_test), originals, strict=True):
        if not np.array_equal(given, original):
            raise Failure(name)


def _independent_rows(train: Trainer) -> None:
    model, (X, _) = train(*_data(), ()), _data(seed=1)
    few = model.predict(X[:5].copy())
    _require_close(few, model.predict(X)[:5], 1e-4, "five rows alone and the same among others")


def _deviation(train: Trainer) -> str | None:
    # At two scales, because near 1 a variance and a deviation look alike.
    spreads, errors = [], []
    for scale in (0.3, 10):
        model, (X, y) = train(*_data(scale=scale), ()), _data(seed=1, scale=scale)
        if (deviation := model.deviation(X.copy())) is None:
            return "it has no return_std, so metrics of uncertainty stay empty"
        spreads.append(np.median(deviation))
        errors.append(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    seen = "for errors of {:.2g} and {:.2g} it gives {:.2g} and {:.2g}".format(*errors, *spreads)
    if spreads[1] / (errors[1] / errors[0]) ** 1.5 > spreads[0]:
        raise Failure(f"{seen}: this is a variance")
    if spreads[0] < errors[0] / 2 and spreads[1] < errors[1] / 2:
        raise Failure(f"{seen}: this is too small, as if the noise were left out")
    return None


def _attributes(train: Trainer) -> str | None:
    X, y = _data()
    preparation = Preparation([Feature(str(j)) for j in range(X.shape[1])], X, y, False)
    model = train(X, y, ())
    support = getattr(model.regressor, "support_", None)
    if support is not None and np.asarray(support).dtype == bool and np.size(support) != X.shape[1]:
        raise Failure(f"support_ has {np.size(support)} values for {X.shape[1]} features")
    if model.native(preparation) is None:
        return "it has none, so only its effects are measured"
    return None


def _require_close(first: Array, second: Array, tolerance: float, what: str) -> None:
    if (gap := np.abs(first - second).max()) > tolerance:
        raise Failure(f"{what} differ by {gap:.2g}")


CHECKS = (
    Check(
        "fits, and predicts one finite value a row",
        "give every parameter a default, and return an array of shape (len(X),) from predict",
        _shapes,
    ),
    Check(
        "gives the same answer under the same seed",
        "take a `random_state` keyword, and draw only from np.random.default_rng(random_state)",
        _determinism,
    ),
    Check(
        "leaves its inputs untouched",
        "work on a copy: write `X = X - mean`, not `X -= mean`",
        _untouched_inputs,
    ),
    Check(
        "predicts each row by itself",
        "use only what fit learned: no statistics of the rows being predicted, and no random draws",
        _independent_rows,
    ),
    Check(
        "gives a new observation's standard deviation",
        "with return_std=True, return (mean, np.sqrt(model variance + noise variance))",
        _deviation,
    ),
    Check(
        "states its relevance for each feature",
        "make relevance_ and support_ vectors with one finite value for each column of X",
        _attributes,
    ),
)
