"""One fit: warmed up, timed, watched for its memory and its threads, and then questioned."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from bench.contracts import Array
from bench.protocol.arrays import PreparedData
from bench.protocol.details import TimingSamples
from bench.protocol.outcomes import Cost, PluginError
from bench.protocol.recipes import Job, Plugin
from bench.protocol.requests import Fit, Measured
from bench.protocol.transform import TargetTransform
from bench.support import seeds
from bench.worker.fitted import Fitted, as_vector
from bench.worker.model.answering import answer
from bench.worker.model.threads import ThreadPools, joblib_held_to
from bench.worker.model.timing import is_noisy, now, sample_times, since, typical
from bench.worker.model.training import Trainer
from bench.worker.session import Session

_WARM_UP_ROWS = 30
_COPIES_OF_DATA = 5  # the table, this repeat's rows, those prepared, those sent and those lent
_SMALL_FOR_BLAS = 250  # rows and columns below which BLAS's work space stays under 1 MB


class Fitter:
    """Answers a worker's requests to fit."""

    def __init__(self, session: Session) -> None:
        self._session, self._pools = session, ThreadPools()
        self._warm: set[tuple[Plugin, str]] = set()

    def fit(self, request: Fit) -> Measured:
        job = request.job
        # Its own environment may have another Python and another SciPy.
        self._session.verify_measuring_code(replace(job.measuring_code, libraries=()))
        self._session.load(job.model.plugin)
        train = Trainer(job.model, seeds.random_state(job.data.seed, job.repeat))
        if train.needs_own_units:
            identity = TargetTransform(bounds=request.data.transform.bounds)
            request = replace(request, data=replace(request.data, transform=identity))
        with _own_settings() as heard:
            self._warm_up(job, train, request.data)
            heard.clear()
            seeds.seed_globals(job.data.seed, job.repeat)
            with self._pools.held_to(job.threads):
                model, measured = self._measure(request, train, heard)
        if request.keep:
            self._session.kept = model
        return measured

    def _warm_up(self, job: Job, train: Trainer, data: PreparedData) -> None:
        """Let the regressor decline, then pay once for its lazy imports and first-call costs."""
        session, plugin = self._session, job.model.plugin
        # For each entrant, since a parameter may choose a back end with such costs of its own.
        entrant, modules = (plugin, repr((job.model.params, job.model.tune))), len(sys.modules)
        if first_time := entrant not in self._warm:
            session.begin("warming up", "seconds")
        if reason := train.skip_reason(*data.X.shape):
            raise PluginError(reason, "skipped")
        if first_time:
            with warnings.catch_warnings(action="ignore"), joblib_held_to(job.threads):
                train.rehearse(data.X[:_WARM_UP_ROWS], data.transform.apply(data.y[:_WARM_UP_ROWS]))
            if len(sys.modules) != modules or all(plugin != warm for warm, _ in self._warm):
                session.verify(plugin)  # it may only now have imported a helper, edited since
                self._pools.discover()
                session.settle()
            self._warm.add(entrant)
        if max(data.X.shape) > _SMALL_FOR_BLAS:
            session.meter.touch_blas_buffers()

    def _measure(self, request: Fit, train: Trainer, heard: set[str]) -> tuple[Fitted, Measured]:
        session, job, data = self._session, request.job, request.data
        target = data.transform.apply(data.y)
        X, y, X_test, one_row = data.X.copy(), target.copy(), data.X_test.copy(), data.X[:1].copy()

        # Each call gets new objects, since GPy, for one, remembers its answer for an array.
        def fit() -> Fitted:
            model = train(X.view(), y.view(), request.folds)
            model.finish_lazy_work(one_row.view())
            return model

        def predict() -> object:
            return model.regressor.predict(X_test.view())

        baseline = session.meter.start()
        session.begin("fitting", "seconds", baseline)
        started = now()
        model = fit()
        fits = [since(started)]
        peak_mb = self._peak_mb(job, baseline)
        _require_untouched("fit", (X, data.X), (y, target))

        session.go_on("predicting")
        before = now()
        predicted = predict()
        predictions = [since(before)]
        mean = as_vector(predicted, len(X_test), "predict")
        _require_untouched("predict", (X_test, data.X_test))

        samples = None
        if job.timed:
            session.go_on("timing")
            # A quarter of what is left, so that sampling never costs a cell its deadline.
            spare = (job.limits.seconds - since(started).seconds) / 4
            predictions = sample_times(predict, predictions[0], spare)
            if 3 * (peak_mb or 0) < job.limits.memory_mb:  # the first model is still held
                fits = sample_times(fit, fits[0], spare)
            samples = TimingSamples([t.seconds for t in fits], [t.seconds for t in predictions])

        fit_time, predict_time = typical(fits), typical(predictions)
        cost = Cost(
            n=len(y),
            n_test=len(X_test),
            fit_seconds=fit_time.seconds,
            fit_waited=fit_time.waited,
            predict_seconds=predict_time.seconds,
            predict_waited=predict_time.waited,
            peak_mb=peak_mb,
            noisy=samples is not None and is_noisy(samples.fit),
            n_iter=_iterations(model.regressor),
            converged=_converged(model.regressor, heard),
            tuned=model.tuned or None,
        )
        answers = answer(session, train, model, data, mean)
        memory_mb = self._peak_mb(job, baseline) or 0
        cost = replace(cost, seconds=perf_counter() - started.seconds, memory_mb=memory_mb)
        # What plugins keep from cell to cell is below each baseline, so no cell's limit sees it.
        data_mb = _COPIES_OF_DATA * (X.nbytes + X_test.nbytes) / 1e6
        session.overgrown = baseline - session.settled_mb - data_mb > job.limits.memory_mb
        return model, Measured(cost, samples, answers)

    def _peak_mb(self, job: Job, baseline: float) -> float | None:
        """The supervisor only samples the memory in use, so it can miss a short peak."""
        peak_mb = self._session.meter.peak_mb(baseline)
        if peak_mb is not None and peak_mb > job.limits.memory_mb:
            raise PluginError(f"passed {job.limits.memory_mb:g} MB (limits.memory_mb)", "memory")
        return peak_mb


def _require_untouched(method: str, *pairs: tuple[Array, Array]) -> None:
    if not all(np.array_equal(given, original) for given, original in pairs):
        raise PluginError(f"{method} overwrote its input arrays; it must work on a copy")


def _iterations(regressor: Any) -> int | None:
    iterations = getattr(regressor, "n_iter_", None)
    return None if iterations is None or not np.size(iterations) else int(np.max(iterations))


def _converged(regressor: Any, heard: set[str]) -> bool | None:
    converged = getattr(regressor, "converged_", False if "ConvergenceWarning" in heard else None)
    return None if converged is None else bool(converged)


@contextmanager
def _own_settings() -> Iterator[set[str]]:
    """Keep a regressor's global settings from the next. Yields the names of its warnings."""
    heard: set[str] = set()
    with (
        warnings.catch_warnings(),
        np.errstate(all="warn", under="ignore"),
        sys.modules["sklearn"].config_context() if "sklearn" in sys.modules else nullcontext(),
    ):
        show = warnings.showwarning

        def hear(message: Warning | str, category: type[Warning], *rest: Any) -> None:
            heard.add(category.__name__)
            show(message, category, *rest)

        warnings.showwarning = hear  # type: ignore[assignment]
        yield heard
