"""One cell: prepare, fit, time, score."""

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bench import machine
from bench.contracts import Array
from bench.jobs import Job, Record
from bench.measure import seeds
from bench.measure.data import Data
from bench.measure.loading import Failure
from bench.measure.model import Trainer, as_vector
from bench.measure.outcome import Outcome
from bench.measure.scoring import score
from bench.measure.session import Session
from bench.measure.timing import is_noisy, now, sample_times, since, typical
from bench.support.messages import counted

_WARM_UP_ROWS = 30
_COPIES_OF_DATA = 4  # the table, this repeat's rows, those prepared, and those lent
_SMALL_FOR_BLAS = 250  # rows and columns below which BLAS's work space stays under 1 MB


def measure(session: Session, job: Job) -> Record:
    if job.threads > machine.cores():
        cores = counted(machine.cores(), "core")
        raise Failure(f"{job.threads} threads were asked for, and there are {cores}", "skipped")
    session.verify_measuring_code(job.measuring_code)
    for plugin in job.metrics:
        session.load(plugin)
    data = session.data(job.source, job.repeat)
    session.load(job.entrant.plugin)
    train = Trainer(job.entrant, seeds.random_state(job.source.seed, job.repeat))
    with _own_settings() as heard:
        _warm_up(session, job, train, data)
        heard.clear()
        _set_threads(session, job.threads)
        seeds.seed_globals(job.source.seed, job.repeat)
        record, outcome, started, baseline = _run(session, job, train, data)
        record |= _optimiser_state(outcome.model.regressor, heard)
        score(session, job, outcome, record)
    if (most := _set_threads(session, job.threads)) > job.threads:
        raise Failure(f"it took {most} threads, where every regressor gets {job.threads}")
    memory_mb = _peak_mb(session, job, baseline) or 0
    return {**record, "seconds": perf_counter() - started, "memory_mb": memory_mb}


def _set_threads(session: Session, threads: int) -> int:
    """Undo what a plugin has done to the thread pools, and say how large the largest was."""
    sizes = [pool.num_threads or threads for pool in session.pools]
    for pool, size in zip(session.pools, sizes, strict=True):
        if size != threads:
            pool.set_num_threads(threads)
    return max(sizes, default=threads)


def _peak_mb(session: Session, job: Job, baseline: float) -> float | None:
    """The supervisor only samples the memory in use, so it can miss a short peak."""
    peak_mb = session.meter.peak_mb(baseline)
    if peak_mb is not None and peak_mb > job.limits.memory_mb:
        raise Failure(f"passed {job.limits.memory_mb:g} MB (limits.memory_mb)", "memory")
    return peak_mb


def _warm_up(session: Session, job: Job, train: Trainer, data: Data) -> None:
    """Let the regressor decline, then pay once for its lazy imports and first-call costs."""
    plugin = job.entrant.plugin
    if first_time := plugin not in session.warm:
        session.begin("warming up", "seconds")
    if reason := train.skip_reason(*data.X.shape):
        raise Failure(reason, "skipped")
    if first_time:
        X, y = data.X[:_WARM_UP_ROWS], data.y[:_WARM_UP_ROWS]
        # So few rows may not suit it. If the real ones do not either, the real fit will say so.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            train(X.copy(), y.copy(), ()).predict(X.copy())
        session.verify(plugin)  # it may only now have imported a helper, edited since the plan
        session.warm.add(plugin)
        session.pools = ThreadpoolController().lib_controllers
        gc.collect()
        session.settle()
    if max(data.X.shape) > _SMALL_FOR_BLAS:
        session.meter.touch_blas_buffers()


def _run(
    session: Session, job: Job, train: Trainer, data: Data
) -> tuple[Record, Outcome, float, float]:
    splits = data.inner_splits if job.entrant.tune else ()
    X, y, X_test = data.X.copy(), data.y.copy(), data.X_test.copy()
    baseline = session.meter.start()
    session.begin("fitting", "seconds", baseline)
    started = now()
    model = train(X, y, splits)
    fit_times = [since(started)]
    peak_mb = _peak_mb(session, job, baseline)
    _require_untouched("fit", (X, data.X), (y, data.y))
    session.begin("predicting")
    before = now()
    answer = model.regressor.predict(X_test)
    predict_times = [since(before)]
    outcome = Outcome(data, model, as_vector(answer, len(X_test), "predict"))
    _require_untouched("predict", (X_test, data.X_test))
    record: Record = {"status": "ok", "n": len(y), "n_test": len(X_test), "peak_mb": peak_mb}
    # What plugins keep from cell to cell is below each baseline, so no cell's limit would see it.
    data_mb = _COPIES_OF_DATA * (X.nbytes + X_test.nbytes) / 1e6
    record["retire"] = baseline - session.settled_mb - data_mb > job.limits.memory_mb
    if job.timed:
        # A quarter of what is left, so that sampling never costs a cell its deadline.
        spare = (job.limits.seconds - since(started).seconds) / 4
        session.begin("timing")
        predict_times = sample_times(
            lambda: model.regressor.predict(X_test), predict_times[0], spare
        )
        if 3 * (peak_mb or 0) < job.limits.memory_mb:  # the first model is still held
            fit_times = sample_times(lambda: train(X, y, splits), fit_times[0], spare)
        fit, predict = ([time.seconds for time in times] for times in (fit_times, predict_times))
        record["details"] = {"samples": {"fit": fit, "predict": predict}}
        record["noisy"] = is_noisy(fit)
    record["fit_seconds"], record["fit_waited"] = typical(fit_times)
    record["predict_seconds"], record["predict_waited"] = typical(predict_times)
    if model.tuned:
        record["tuned"] = model.tuned
    return record, outcome, started.seconds, baseline


def _require_untouched(method: str, *pairs: tuple[Array, Array]) -> None:
    if not all(np.array_equal(given, original) for given, original in pairs):
        raise Failure(f"{method} overwrote its input arrays; it must work on a copy")


def _optimiser_state(regressor: Any, heard: set[str]) -> Record:
    iterations = getattr(regressor, "n_iter_", None)
    converged = getattr(regressor, "converged_", False if "ConvergenceWarning" in heard else None)
    return {
        "n_iter": None
        if iterations is None or not np.size(iterations)
        else int(np.max(iterations)),
        "converged": None if converged is None else bool(converged),
    }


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
