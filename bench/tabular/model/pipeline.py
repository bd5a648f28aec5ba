"""A fitted model behind its preparation, whether it was just fitted or comes from a file."""

import itertools
import os
import pickle
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bench.contracts import Array, InputError
from bench.data.encoding import Category
from bench.protocol.recipes import HOME, Environment, Params, Plugin
from bench.protocol.requests import Request
from bench.protocol.transform import within
from bench.suite.readers import Reader, as_list, readers
from bench.tabular.model import tasks
from bench.tabular.model.card import Card
from bench.tabular.model.gaps import by_design
from bench.tabular.model.ranges import require_within_reach
from bench.tabular.model.rows import NewRows, ReadMoreRows, ReadNewRows
from bench.tabular.model.widening import Widening
from bench.tabular.model.workers import Workers
from bench.worker.calibration import LEVEL, Z
from bench.worker.plugins.loading import importable_from, load

R = TypeVar("R")

COLUMNS = ("prediction", "low", "high", "outside_range", "imputed", "median")
_ROWS_AT_ONCE, _VALUES_AT_ONCE = 2**13, 2**21
_readings = itertools.count()


@dataclass(frozen=True)
class Kept:
    """A regressor in a worker."""

    workers: Workers
    restore: Callable[[], object]
    """Puts it there again, after a crash or Ctrl-C has ended the worker."""
    environment: Environment = HOME
    plugin: Plugin | None = None

    def ask(self, request: Request[R]) -> R:
        with self.workers.lock:
            if not self.workers.ask(tasks.HasModel(), self.environment):
                self.restore()
            return self.workers.ask(request, self.environment)


@dataclass(frozen=True)
class PredictedBlock:
    """The predictions for some of a table's rows."""

    table: pd.DataFrame
    deviation: Array
    done: float
    """The share of the table that has been read."""
    notes: list[str]
    """On reading it so far."""


class Pipeline:
    """Takes rows as the table had them: a DataFrame, a file's path, or an array of the features.

    `card` has its columns, levels, units and versions, and `card.measured` its error and coverage.
    """

    def __init__(self, card: Card, widening: Widening, kept: Kept) -> None:
        self.card, self.widening, self.kept = card, widening, kept
        self.label, self.target = card.label, card.target
        self._is_category = np.array([isinstance(each, Category) for each in card.features])
        self._encoder = card.encoder
        self._rows_at_once = max(1, min(_ROWS_AT_ONCE, _VALUES_AT_ONCE // self._encoder.width))
        self.close = weakref.finalize(self, kept.workers.close)
        """Ends its workers now, and not only when it is no longer referred to."""

    def __repr__(self) -> str:
        return f"<{self.label}, fitted to predict {self.target}>"

    @cached_property
    def regressor(self) -> Any:
        """A copy of the fitted estimator, or a bag's list. It sees prepared columns.

        This imports its code.
        """
        if self.kept.environment != HOME:
            raise InputError(f"{self.label} lives in an environment of its own; use `predict`")
        pickled = self.kept.ask(tasks.SendRegressor())
        with importable_from(self.kept.workers.lane.folder):
            if self.kept.plugin:
                load(self.kept.plugin)
            return pickle.loads(pickled)

    def predict(self, rows: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The deviation is that of a normal distribution with the width of the 95% interval."""
        blocks = list(self.predict_blocks(rows))
        mean = np.concatenate([block.table["prediction"].to_numpy() for block in blocks])
        return (mean, np.concatenate([block.deviation for block in blocks])) if return_std else mean

    def predict_table(self, rows: Any, level: float = LEVEL, **settings: Any) -> pd.DataFrame:
        """For each row: `prediction`, its interval `low` to `high`, two flags, and the `median`.

        `level` is the intervals' coverage. `settings` say how to read a file, and `attrs["notes"]`
        says what was done in reading it.
        """
        blocks = list(self.predict_blocks(rows, level, **settings))
        table = pd.concat([block.table for block in blocks])
        if isinstance(rows, pd.DataFrame):
            table.index = rows.index
        table.attrs["notes"] = blocks[-1].notes
        return table

    def predict_blocks(
        self, rows: Any, level: float = LEVEL, **settings: Any
    ) -> Iterator[PredictedBlock]:
        """The same a few thousand rows at a time, so that a file of any length fits in memory."""
        require_level(level)
        first_row, done = 0, 0.0
        for new in self._read(rows, settings):
            for start in range(0, len(new.rows), self._rows_at_once):
                some = new.rows[start : start + self._rows_at_once]
                table, deviation = self.predict_rows(some, first_row, level)
                table.index = pd.RangeIndex(first_row, first_row + len(some))
                first_row += len(some)
                share = done + (new.done - done) * (start + len(some)) / len(new.rows)
                yield PredictedBlock(table, deviation, share, list(new.notes))
            done = new.done

    def predict_rows(
        self, rows: Array, first_row: int = 0, level: float = LEVEL
    ) -> tuple[pd.DataFrame, Array]:
        """The table and the standard deviations, for rows that have been read into numbers."""
        require_within_reach(self.card.features, rows, first_row)
        card, encoder, calibration = self.card, self._encoder, self.card.calibration
        unknown, beyond = encoder.unknown(rows), encoder.beyond(rows)
        own = self.kept.ask(tasks.Predict(encoder.encode(rows), calibration.has_deviation))
        own = own.through(card.scale, calibration.error)
        found = calibration.applied(own, self.widening.deviation(rows, encoder), level)
        mean, (low, high) = found.mean, found.interval(level)
        ends = found.at_scores(np.array([-Z, Z]))
        unbounded = replace(card.scale, bounds=(None, None)).undo(ends)
        is_blank = np.isnan(rows)
        is_new_level = unknown & ~is_blank & self._is_category
        columns = (
            *(
                within(card.bounds, v)
                for v in (mean, np.minimum(low, mean), np.maximum(high, mean))
            ),
            ((beyond > card.range_margin) | is_new_level).any(axis=1),
            (unknown & is_blank & ~by_design(card.designed_gaps, rows)).any(axis=1),
            within(card.bounds, found.quantile(0.5)),
        )
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))), np.ptp(unbounded, axis=1) / (
            2 * Z
        )

    def _read(self, rows: Any, settings: Params) -> Iterator[NewRows]:
        features = [each.feature for each in self.card.features]
        plugin = self._reader.new_rows
        if isinstance(rows, str | os.PathLike):
            rows = str(Path(rows).expanduser().absolute())
            plugin = self._reader.new_row_blocks or plugin
        elif not isinstance(rows, pd.DataFrame):
            rows = _as_frame(rows, [feature.name for feature in features])
        reading, params = next(_readings), self._with_the_runs(settings)
        block = self.kept.workers.ask(ReadNewRows(reading, plugin, features, rows, params))
        while block is not None:
            yield block
            block = self.kept.workers.ask(ReadMoreRows(reading))

    def _with_the_runs(self, settings: Params) -> Params:
        """A repeated option adds to the run's, so that its marks of gaps never become numbers."""
        trained = self.card.reader_params
        added = {
            option.name: [*as_list(trained.get(option.name)), *as_list(settings[option.name])]
            for option in self._reader.options
            if option.repeated and option.for_new_rows and option.name in settings
        }
        return {**trained, **settings, **added}

    @cached_property
    def _reader(self) -> Reader:
        if (reader := readers().get(self.card.reader)) is None:
            raise InputError(
                f"this model's table was read by the plugin {self.card.reader!r}; install that"
            )
        return reader


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level: expected a coverage between 0 and 1, such as 0.9, not {level:g}")


def _as_frame(rows: Any, names: list[str]) -> pd.DataFrame:
    match rows:
        case dict() | pd.Series():
            return pd.DataFrame([dict(rows)])
        case [dict(), *_]:
            return pd.DataFrame(rows)
    shape = rows.shape if isinstance(rows, np.ndarray) else np.array(rows, object).shape
    if shape[1:] != (len(names),):
        raise InputError(
            f"expected rows of {len(names)} features, not {shape}: give a DataFrame, a file's "
            "path, an array, or a dict for each row"
        )
    return pd.DataFrame(rows, columns=names)
