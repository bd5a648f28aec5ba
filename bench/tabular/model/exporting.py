"""Saving a pipeline to a model file, and opening one with no more trust than it was given."""

import platform
import shlex
import warnings
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

from bench.contracts import Array, InputError
from bench.data.encoding import Number
from bench.protocol.outcomes import Failure
from bench.protocol.predictive import Predictive
from bench.suite.shipped import declared_trust
from bench.support.files import replacing
from bench.tabular.model import tasks
from bench.tabular.model.card import Card
from bench.tabular.model.model_file import (
    Content,
    KnownAnswers,
    is_model_file,
    read_model,
    write_model,
)
from bench.tabular.model.pipeline import Kept, Pipeline
from bench.tabular.model.workers import Workers

_CHECK_ROWS = 16
_TOLERANCE = 1e-5
"""Of the target's spread, or of the largest answer. Another processor rounds otherwise."""


class _UnusableError(Exception):
    """A saved regressor does not load, or does not answer as it did."""


def require_room(path: Path) -> None:
    """Only a model is ever written over."""
    if path.exists() and not (is_model_file(path) or (path.is_file() and not path.stat().st_size)):
        raise InputError(f"{path} exists, and holds something other than a model")


def save_pipeline(pipeline: Pipeline, path: Path) -> None:
    """Nothing is written unless a new process can load it, and gets the same answers from it."""
    card, kept = pipeline.card, pipeline.kept
    rows = _made_up_rows(card)
    X = card.encoder.encode(rows)
    answer = kept.ask(tasks.Predict(X, card.calibration.has_deviation))
    deviation = None if answer.std is None else answer.std.tolist()
    rows[-1, ::2] = np.nan  # to try the imputing, and the wider interval
    check = KnownAnswers(
        X=X.tolist(),
        middle=answer.mean.tolist(),
        deviation=deviation,
        rows=np.where(np.isnan(rows), None, rows.astype(object)).tolist(),  # type: ignore[call-overload]
        intervals=list(map(tuple, _intervals(pipeline, rows).tolist())),
    )
    file = kept.plugin.file if kept.plugin else ""
    folder = Path(file).parent if file else kept.workers.lane.folder
    try:
        if isinstance(saved := kept.workers.try_to_ask(tasks.SaveRegressor(X)), Failure):
            raise _UnusableError(saved.reason)
        regressor, why_not_plain = saved
        card = replace(card, versions={**card.versions, "skops": version("skops")})
        content = Content(card, pipeline.widening, check, regressor)
        with closing(Workers(card.label, folder, card.threads, local_code=False)) as fresh:
            needed = _open(content, fresh, trust=())
        if needed:
            _require_names(needed)
            with closing(Workers(card.label, folder, card.threads, local_code=True)) as fresh:
                _open(content, fresh, needed)
    except _UnusableError as error:
        raise InputError(
            f"{card.label} cannot be saved in a form that loads without running code ({error}). "
            "Predict from the run's folder, or export another with --regressor."
        ) from None
    with replacing(path.resolve()) as unfinished:
        write_model(unfinished, content)
    if needed:
        cause = (
            f", and cannot be saved as plain arrays, as {why_not_plain}" if why_not_plain else ""
        )
        warnings.warn(
            f"{card.label} is made of types that ard-bench does not know{cause}. Its code must be "
            f"installed or in the current folder, and it loads only with {_as_options(needed)}",
            stacklevel=1,
        )


def open_pipeline(path: Path, trust: Collection[str]) -> Pipeline:
    content = read_model(path)
    card, others = content.card, _other_versions(content.card)
    workers = Workers(card.label, Path.cwd(), card.threads, local_code=bool(trust))

    def restore() -> None:
        try:
            needed = _open(content, workers, trust)
        except _UnusableError as error:
            remedy = (
                f" It was saved with {others}: install those, or export it again." if others else ""
            )
            raise InputError(
                f"{path}: {card.label} cannot be used here: {error}.{remedy}"
            ) from None
        if needed:
            raise InputError(
                f"{path}: this model holds types that ard-bench does not know, and loading them "
                "can run their code. If you trust these and the file's author, add "
                f"{_as_options(needed)} (in Python, trust={needed!r})."
                + (f" It was saved with {others}." if others else "")
            )

    with ExitStack() as on_failure:
        on_failure.callback(workers.close)
        restore()
        pipeline = Pipeline(card, content.widening, Kept(workers, restore))
        if not _prepares_as_before(pipeline, content.check):
            raise InputError(
                f"{path}: this file is damaged (its test rows no longer get the predictions that "
                "they got when it was saved); copy or export it again"
            )
        on_failure.pop_all()
    if others:
        warnings.warn(
            f"{path} was saved with {others}; it still gives its test rows the same predictions",
            stacklevel=1,
        )
    return pipeline


def _open(content: Content, workers: Workers, trust: Collection[str]) -> list[str]:
    """Have a worker keep the regressor, unless it holds untrusted types. Returns those."""
    request = tasks.OpenRegressor(
        content.regressor, (*declared_trust().types, *trust), content.card.columns
    )
    if isinstance(untrusted := workers.try_to_ask(request), Failure):
        raise _UnusableError(untrusted.reason)
    if untrusted:
        return untrusted
    check = content.check
    answer = workers.try_to_ask(tasks.Predict(np.array(check.X), check.deviation is not None))
    if isinstance(answer, Failure):
        raise _UnusableError(answer.reason)
    if not _answers_as_before(answer, check, content.card.scale.seen_deviation):
        raise _UnusableError("it no longer gives the predictions that it gave when it was saved")
    return []


def _answers_as_before(answer: Predictive, check: KnownAnswers, spread: float) -> bool:
    if not _agree(answer.mean, np.array(check.middle), spread):
        return False
    if check.deviation is None or answer.std is None:
        return check.deviation is None
    # Variances, since a root would magnify the rounding of one that is nearly 0.
    return _agree(answer.std**2, np.square(check.deviation), spread**2)


def _prepares_as_before(pipeline: Pipeline, check: KnownAnswers) -> bool:
    """From the rows as a table has them, to their intervals in the target's units."""
    card = pipeline.card
    if not check.rows:  # format 1 kept only what they were encoded to
        return _agree(card.encoder.encode(_made_up_rows(card)), np.array(check.X), 1)
    # An interval's ends follow from a standard deviation, and so from a root of rounding errors.
    then = np.array(check.intervals)
    size = 100 * np.abs(then).max()
    return _agree(_intervals(pipeline, np.array(check.rows, float)), then, size)


def _intervals(pipeline: Pipeline, rows: Array) -> Array:
    return pipeline.predict_rows(rows)[0][["prediction", "low", "high"]].to_numpy()


def _agree(now: Array, then: Array, size: float) -> bool:
    limit = _TOLERANCE * max(size, np.abs(then).max())
    return now.shape == then.shape and bool(np.abs(now - then).max() <= limit)


def _require_names(types: Sequence[str]) -> None:
    if any(name.startswith("__main__.") for name in types):
        raise _UnusableError("its class is defined in a script or a notebook; move it to a module")


def _made_up_rows(card: Card) -> Array:
    """From near the median row outwards, since far from its data a model may never vary."""
    rng, outwards = np.random.default_rng(0), np.linspace(0.1, 1, _CHECK_ROWS) ** 2
    columns = [
        each.fill + outwards * (rng.uniform(each.low, each.high, _CHECK_ROWS) - each.fill)
        if isinstance(each, Number)
        else rng.integers(-1, len(each.levels), _CHECK_ROWS)
        for each in card.features
    ]
    return np.column_stack(columns).astype(float)


def _other_versions(card: Card) -> str:
    """Those that differ from what is installed here, as a phrase."""
    differing = []
    for name, saved in card.versions.items():
        try:
            here = platform.python_version() if name == "python" else version(name)
        except (PackageNotFoundError, ValueError):
            continue  # if the model needs it, loading says so
        if here != saved:
            differing.append(f"{name} {saved} (here {here})")
    return ", ".join(differing)


def _as_options(types: Sequence[str]) -> str:
    return " ".join(f"--trust {shlex.quote(n) if n.isprintable() else ascii(n)}" for n in types)
