"""A fitted model behind its preparation. It lives in a worker, and is fitted as a cell is."""

import math
import os
import pickle
import sys
import tempfile
import threading
import weakref
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bench.contracts import Array, InputError
from bench.execute.lane import Lane
from bench.execute.watch import Log
from bench.predict.refitting import Judged, as_error, plan_refit
from bench.protocol import requests
from bench.protocol.arrays import NewRows, Prediction, PreparedData
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment, Params
from bench.protocol.steps import Steps
from bench.worker.plugins.loading import importable_from, load

R = TypeVar("R")

_Z_95 = 1.959963984540054


class Pipeline:
    """Takes rows as the table had them: a DataFrame, a file's path, or an array of the features."""

    def __init__(self, judged: Judged) -> None:
        self.label, self._base = judged.label, judged.suite.base
        self._lock = threading.RLock()  # a worker takes one request at a time
        with ExitStack() as resources:
            tables = Path(resources.enter_context(tempfile.TemporaryDirectory()))
            folder = self._base if self._base.is_dir() else Path.cwd()
            self._lane = resources.enter_context(closing(Lane(folder)))
            self._refit = plan_refit(judged, self._lane, tables)
            self._job, self.target = self._refit.job, self._refit.target
            self._steps = Steps()
            self._margin = self._fit()
            weakref.finalize(self, resources.pop_all().close)

    def __repr__(self) -> str:
        return f"<{self.label}, fitted to predict {self.target}>"

    @cached_property
    def regressor(self) -> Any:
        """A copy of the fitted estimator, which sees prepared columns. This imports its code."""
        if self._job.model.environment != HOME:
            raise InputError(f"{self.label} lives in an environment of its own; use `predict`")
        pickled = self._ask_the_model(requests.SendRegressor())
        with importable_from(self._base):
            load(self._job.model.plugin)
            return pickle.loads(pickled)

    def predict(self, rows: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        prediction = self._predict(self._read(rows, {}), return_std)
        if prediction.deviation is None:
            return prediction.mean
        return prediction.mean, prediction.deviation

    def predict_table(self, rows: Any, **settings: Any) -> pd.DataFrame:
        """For each row: `prediction`, its 95% interval `low` to `high`, and two flags.

        `settings` say how to read a file; `attrs["notes"]` says what was done in reading it.
        """
        new = self._read(rows, settings)
        prediction = self._predict(new, with_deviation=True)
        assert prediction.deviation is not None
        columns = {
            "prediction": prediction.mean,
            "low": prediction.mean - _Z_95 * prediction.deviation,
            "high": prediction.mean + _Z_95 * prediction.deviation,
            "outside_range": new.outside_range,
            "imputed": new.imputed,
        }
        table = pd.DataFrame(columns, rows.index if isinstance(rows, pd.DataFrame) else None)
        table.attrs["notes"] = list(new.notes)
        return table

    def _fit(self) -> float | None:
        """For a model with no deviation, returns what 95% of its held-out errors stay within."""
        measured = self._checked(self._steps.fit(self._job, self._ask, keep=True))
        # Should its worker be replaced, the model is fitted again with what was tuned.
        model = self._job.model
        params = {**model.params, **(measured.cost.tuned or {})}
        self._job = replace(self._job, model=replace(model, params=params, tune={}))
        data = self._checked(self._steps.prepare(self._job, self._ask))
        if self._ask_the_model(requests.Predict(data.X_test, True)).deviation is not None:
            return None
        errors = []
        # On other folds than those that chose the tuned values, which would flatter them.
        folds = self._ask(requests.MakeFolds(replace(self._job, repeat=1 if model.tune else 0)))
        for train, held_out in folds:
            fold = PreparedData(data.X[train], data.y[train], data.X[held_out])
            answers = self._ask(requests.Fit(self._job, fold), model.environment).answers
            errors.append(answers.test.mean - data.y[held_out])
        sizes = np.sort(np.abs(np.concatenate(errors)))
        # The conformal rank: a new error is exchangeable with these.
        return float(sizes[min(len(sizes), math.ceil(0.95 * (len(sizes) + 1))) - 1])

    def _predict(self, rows: NewRows, with_deviation: bool) -> Prediction:
        request = requests.Predict(rows.X, with_deviation and self._margin is None)
        prediction = self._ask_the_model(request)
        if with_deviation and self._margin is not None:
            prediction = Prediction(prediction.mean, np.full(len(rows.X), self._margin / _Z_95))
        return rows.target.undo_prediction(prediction)

    def _read(self, rows: Any, settings: Params) -> NewRows:
        features = self._refit.features
        if isinstance(rows, dict | pd.Series):  # a single row
            rows = pd.DataFrame([dict(rows)])
        elif isinstance(rows, np.ndarray | list):
            if np.ndim(rows) != 2 or np.shape(rows)[1] != len(features):
                raise InputError(f"expected rows of {len(features)} features, not {np.shape(rows)}")
            rows = pd.DataFrame(rows, columns=features)
        elif isinstance(rows, str | os.PathLike):
            rows = str(Path(rows).expanduser().absolute())
        params = {**self._refit.reader_params, **settings}
        return self._ask(requests.ReadNewRows(self._job, self._refit.reader, rows, params))

    def _ask_the_model(self, request: requests.Request[R]) -> R:
        environment = self._job.model.environment
        with self._lock:
            if not self._ask(requests.HasModel(), environment):  # a crash or Ctrl-C has ended it
                self._checked(self._steps.fit(self._job, self._ask, keep=True))
            return self._ask(request, environment)

    def _ask(self, request: requests.Request[R], environment: Environment = HOME) -> R:
        ask = self._lane.asking_for(self._job, log := Log())
        with self._lock:
            answer = self._checked(ask(request, environment))
        print(log, end="", file=sys.stderr)
        return answer

    def _checked(self, answer: R | Failure) -> R:
        if isinstance(answer, Failure):
            raise as_error(answer, self.label)
        return answer
