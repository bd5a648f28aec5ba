"""Constructing, tuning, bagging, calibrating and fitting a regressor."""

import inspect
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.contracts import Array, Metric
from bench.protocol.outcomes import PluginError, one_line
from bench.protocol.recipes import ModelRecipe, Params
from bench.scoring.metrics import evaluate, of_predictions
from bench.worker.bag import Bag
from bench.worker.calibration import ENOUGH_ROWS, Calibration, HeldOut, calibrate, fold_count
from bench.worker.fitted import Fitted
from bench.worker.model.holdout import Examples, Fold
from bench.worker.model.search import candidates
from bench.worker.plugins.building import constructor
from bench.worker.plugins.loading import load
from bench.worker.plugins.signatures import parameters

_TUNING_FOLDS, _VALIDATION_FOLDS = 5, 8
_REHEARSED = 20
_HELD_OUT_ROWS = 80
"""They give an error's root mean square to within about 8%."""
_POSITIVE_LOSS = re.compile(
    r"(?i)\w*(loss\w*|criterion|objective)=(\w+:)?(poisson|gamma|tweedie).*"
)


@dataclass(frozen=True)
class _Candidate:
    """One combination of the values under `tune`."""

    chosen: Params
    construct: Callable[[], Any]


class Trainer:
    """Calling it does all that is inside the timer. The rest is done beforehand."""

    def __init__(self, model: ModelRecipe, random_state: int) -> None:
        self._model, choices = model, candidates(model, random_state)
        self._candidates = [_Candidate(c, constructor(model, random_state, c)) for c in choices]
        self._metric: Metric | None = load(model.tune_metric) if model.tune_metric else None
        target = load(model.plugin)
        self._may_decline = hasattr(target, "skip_reason") or inspect.isfunction(target)
        # Only scikit-learn promises that constructing an estimator costs nothing.
        estimators = [
            each.construct() for each in self._candidates if hasattr(target, "get_params")
        ]
        self._wants_a_matrix = any(not _target_tag(e, "single_output", True) for e in estimators)
        settings = [model.params, *choices, *map(_settings, estimators)]
        self.needs_own_units = any(map(_needs_a_positive_target, settings))
        """A count or a positive amount means nothing to it once it has been centred."""

    def skip_reason(self, n: int, m: int) -> str:
        """Drop the candidates that decline this size. If that is all of them, say why."""
        if not self._may_decline:
            return ""
        asks = (getattr(each.construct(), "skip_reason", None) for each in self._candidates)
        reasons = [ask and ask(min(n, self._model.max_rows or n), m) for ask in asks]
        self._candidates = [c for c, why in zip(self._candidates, reasons, strict=True) if not why]
        return "" if self._candidates else str(reasons[0])

    def rehearse(self, few: Examples) -> None:
        """Fit and use each of the first candidates."""
        for candidate in self._candidates[:_REHEARSED]:
            # So few may not suit it. If the real ones do not either, the real fit will say so.
            with suppress(Exception):
                member = self._fit(candidate, few.take(np.arange(len(few))))
                member.finish_lazy_work(few.X[:1].copy())
                member.predict(few.X.copy())

    def __call__(self, examples: Examples) -> Bag:
        model = self._model
        candidate = self._best(examples) if model.tune else self._candidates[0]
        folds: Sequence[Fold] = ()
        if model.bag > 1:
            # In time too, each member lacks one block. With only earlier rows, most would be weak.
            in_blocks = replace(examples.split, kind="blocks") if examples.split.in_order else None
            folds = examples.folds(model.bag, "bag", in_blocks)
        members = [self._fit(candidate, fold.training, fold) for fold in folds]
        bag = Bag(
            members or [self._fit(candidate, examples)], examples.source.columns, candidate.chosen
        )
        if not model.calibrate:
            return bag
        tried: Iterable[tuple[Fitted, Examples]] = zip(
            members, (f.held_out for f in folds), strict=True
        )
        in_time = examples.split.kind == "time"
        if in_time or not folds:
            folds = examples.folds(fold_count(len(examples), in_time), "calibrate")
            tried = self._cross_validated(candidate, folds, math.inf if in_time else ENOUGH_ROWS)
        return replace(bag, calibration=_calibration(tried, in_time))

    def held_out_error(self, bag: Bag, examples: Examples) -> float:
        """The root mean square, from no more fits than it takes.

        Where it cannot be cross-validated, that of its errors on the rows that it was fitted to.
        """
        candidate = next(each for each in self._candidates if each.chosen is bag.tuned)
        try:
            folds = examples.folds(_TUNING_FOLDS, "tune")[::-1]  # in time, the last are the fullest
            with warnings.catch_warnings(action="ignore"):
                tried = self._cross_validated(candidate, folds, _HELD_OUT_ROWS)
                errors = np.concatenate([member.predict(own.X) - own.y for member, own in tried])
        except (ValueError, ArithmeticError, PluginError):
            errors = bag.predict(examples.source.X.copy()) - examples.y
        return math.sqrt(np.mean(errors**2))

    def _fit(self, candidate: _Candidate, examples: Examples, fold: Fold | None = None) -> Fitted:
        """If `examples` are those of a `fold`, its held-out rows may serve for validation."""
        regressor, keywords = candidate.construct(), {}
        if "validation" in parameters(getattr(regressor.fit, "__func__", regressor.fit)):
            fold = fold or examples.folds(_VALIDATION_FOLDS, "validation")[-1]
            examples, held_out = fold.training, fold.held_out
            keywords = {"validation": (held_out.X, self._shaped(held_out.y))}
        examples = examples.sample(self._model.max_rows)
        # Each call gets new objects, since GPy, for one, remembers its answer for an array.
        regressor.fit(examples.X[:], self._shaped(examples.y), **keywords)
        return Fitted(regressor)

    def _cross_validated(
        self, candidate: _Candidate, folds: Sequence[Fold], enough: float = math.inf
    ) -> Iterator[tuple[Fitted, Examples]]:
        """Each fold's model with its held-out rows, until those are `enough`."""
        for fold in folds:
            yield self._fit(candidate, fold.training), fold.held_out
            if (enough := enough - len(fold.held_out_rows)) <= 0:
                return

    def _best(self, examples: Examples) -> _Candidate:
        folds = examples.folds(_TUNING_FOLDS, "tune")
        # A rejected candidate's failure to converge says nothing of the chosen one.
        with warnings.catch_warnings(action="ignore"):
            losses = [self._loss(candidate, folds) for candidate in self._candidates]
        if min(losses) == math.inf:
            raise PluginError("no candidate of `tune` could be cross-validated; see the log")
        return self._candidates[int(np.argmin(losses))]

    def _loss(self, candidate: _Candidate, folds: Sequence[Fold]) -> float:
        """Infinite if it cannot be fitted."""
        try:
            scores = [self._score(*pair) for pair in self._cross_validated(candidate, folds)]
        except (ValueError, ArithmeticError, PluginError) as error:
            print(f"A candidate was passed over: {one_line(error)}")
            return math.inf
        score = float(np.average(scores, weights=[len(fold.held_out_rows) for fold in folds]))
        best = self._metric.best if self._metric else "low"
        return (
            abs(score - best) if not isinstance(best, str) else score if best == "low" else -score
        )

    def _score(self, member: Fitted, held_out: Examples) -> float:
        middle = member.predict(held_out.X.copy())
        if self._metric is None:
            return float(np.mean((middle - held_out.y) ** 2))
        error = math.sqrt(np.mean((middle - held_out.y) ** 2))
        test = member.predictive(held_out.X, middle).through(held_out.source.transform, error)
        score = self._metric.reduced(
            evaluate(self._metric, of_predictions(held_out.source.y, test))
        )
        if score is None:
            raise PluginError("its `tune_metric` is empty, as where it needs a spread or a density")
        return score**2 if self._metric.root else score

    def _shaped(self, y: Array) -> Array:
        return y[:, None] if self._wants_a_matrix else y[:]


def _calibration(tried: Iterable[tuple[Fitted, Examples]], in_time: bool) -> Calibration:
    folds = [(m.predictive(own.X, m.predict(own.X.copy())), own.y) for m, own in tried]
    return calibrate(HeldOut.of(folds, in_time))


def _settings(estimator: Any) -> Params:
    """Itself, its parameters, and those of the estimators within it."""
    with suppress(Exception):  # its steps need not be scikit-learn's
        return {"": estimator, **estimator.get_params()}
    return {"": estimator}


def _needs_a_positive_target(settings: Params) -> bool:
    """By scikit-learn's tag or by its loss, since trees with a Poisson loss lack the tag."""
    return any(
        _target_tag(value, "positive_only", False)
        or (isinstance(value, str) and _POSITIVE_LOSS.fullmatch(f"{name}={value}"))
        for name, value in settings.items()
    )


def _target_tag(estimator: Any, name: str, default: bool) -> bool:
    with suppress(Exception):  # a pipeline asks its steps, which need not be scikit-learn's
        return bool(getattr(estimator.__sklearn_tags__().target_tags, name))
    return default
