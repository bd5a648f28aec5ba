"""A run's winner, refitted on all the rows, to predict new ones."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.analysis.ranking import paired_differences
from bench.contracts import Array, InputError, Table
from bench.jobs import SIZES, Entrant, Kind, Params, Plugin, Record, Source
from bench.measure import seeds
from bench.measure.fingerprint import fingerprint
from bench.measure.generated import call_dataset
from bench.measure.loading import load
from bench.measure.model import Fitted, Trainer
from bench.measure.preparation import Preparation
from bench.measure.splits import inner_splits
from bench.measure.tables import Arrays, feature_matrix, to_arrays
from bench.support.messages import unknown
from bench.plan.blocks import Entry
from bench.plan.datasets import dataset_block
from bench.plan.planning import find_entry
from bench.registry import Registry
from bench.results import Run
from bench.suite import Suite, parse_suite
from bench.table_suite import template

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Pipeline:
    """Takes rows as the table had them: a DataFrame, a file's path, or an array of the features."""

    label: str
    target: str
    model: Fitted
    preparation: Preparation
    reader: Source
    margin: float | None
    """For a model with no deviation: what 95% of its cross-validated errors stay within."""

    @property
    def regressor(self) -> Any:
        return self.model.regressor

    def predict(self, rows: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        mean, deviation = self._predict(self._features(rows, {})[0], return_std)
        return mean if deviation is None else (mean, deviation)

    def predict_table(self, rows: Any, **settings: Any) -> pd.DataFrame:
        """For each row: `prediction`, its 95% interval `low` to `high`, and two flags.

        `settings` say how to read a file; `attrs["notes"]` says what was done in reading it.
        """
        X, notes = self._features(rows, settings)
        mean, deviation = self._predict(X, with_deviation=True)
        assert deviation is not None
        columns = {
            "prediction": mean,
            "low": mean - _Z_95 * deviation,
            "high": mean + _Z_95 * deviation,
            "outside_range": ~self.preparation.inside(X),
            "imputed": np.isnan(X).any(axis=1),
        }
        table = pd.DataFrame(columns, rows.index if isinstance(rows, pd.DataFrame) else None)
        table.attrs["notes"] = notes
        return table

    def _predict(self, X: Array, with_deviation: bool) -> tuple[Array, Array | None]:
        prepared, deviation = self.preparation.transform(X), None
        if with_deviation and self.margin is not None:
            deviation = np.full(len(X), self.margin / _Z_95)
        elif with_deviation and (deviation := self.model.deviation(prepared.copy())) is not None:
            deviation *= self.preparation.y.scale
        return self.preparation.y.undo(self.model.predict(prepared)), deviation

    def _features(self, rows: Any, settings: Params) -> tuple[Array, list[str]]:
        features = self.preparation.features
        if isinstance(rows, dict | pd.Series):  # a single row
            rows = pd.DataFrame([dict(rows)])
        if isinstance(rows, np.ndarray | list):
            if np.ndim(rows) != 2 or np.shape(rows)[1] != len(features):
                raise InputError(f"expected rows of {len(features)} features, not {np.shape(rows)}")
            rows = pd.DataFrame(rows, columns=[feature.name for feature in features])
        like = {f.name: "number" if f.levels is None else "category" for f in features}
        source = rows if isinstance(rows, pd.DataFrame) else str(rows)
        table = load(self.reader.plugin)(source, **(self.reader.params | settings), like=like)
        X = feature_matrix(table.features)
        for j, (feature, column) in enumerate(zip(features, table.features, strict=True)):
            if feature.levels is not None:
                known = {level: code for code, level in enumerate(feature.levels)}
                codes = np.array([*(known.get(level, -1) for level in column.levels), np.nan])
                X[:, j] = codes[np.nan_to_num(X[:, j], nan=-1).astype(int)]
        return X, list(table.notes)


def fit_pipeline(run: Run, regressor: str | None, dataset: str | None) -> Pipeline:
    suite = parse_suite(run.info["suite"], run.info["name"], "run.json", Path(run.info["base"]))
    suite, dataset = replace(suite, objects=run.objects), _choose_table(run, dataset)
    with _as_in_a_worker(suite.base):
        entry, params = _find(suite, "dataset", dataset)
        target, arrays = _read_again(entry.plugin, params, run.info["datasets"][dataset])
        block, label = dataset_block(entry), regressor or _winner(run, dataset)
        preparation = Preparation(arrays.features, arrays.X, arrays.y, block.standardize)
        X, y = preparation.transform(arrays.X), preparation.y.apply(arrays.y)
        in_time = run.info["datasets"][dataset]["split"] == "time"
        seed = suite.settings.seed
        splits = partial(inner_splits, arrays.rows, in_time, seeds.stream(seed, 0, "tune"))
        model, margin = _fit(_entrant(run, suite, label), X, y, splits, seed)
    margin = None if margin is None else margin * float(preparation.y.scale)
    return Pipeline(label, target, model, preparation, _reader(entry, params), margin)


def _fit(
    entrant: Entrant,
    X: Array,
    y: Array,
    splits: Callable[[], list[tuple[Array, Array]]],
    seed: int,
) -> tuple[Fitted, float | None]:
    """The model and, if it gives no deviation, what 95% of its held-out errors stay within."""
    random_state = seeds.random_state(seed, 0)
    train = Trainer(entrant, random_state)
    if reason := train.skip_reason(*X.shape):
        raise InputError(f"the regressor declines all {len(y):,} rows: {reason}")
    model = train(X.copy(), y.copy(), splits() if entrant.tune else ())
    if model.deviation(X[:1].copy()) is not None:
        return model, None
    settled = Trainer(Entrant(entrant.plugin, {**entrant.params, **model.tuned}), random_state)
    errors = np.concatenate([settled(X[a], y[a], ()).predict(X[b]) - y[b] for a, b in splits()])
    # The conformal rank: a new error is exchangeable with these.
    rank = min(len(errors), math.ceil(0.95 * (len(errors) + 1)))
    return model, float(np.sort(np.abs(errors))[rank - 1])


@contextmanager
def _as_in_a_worker(base: Path) -> Iterator[None]:
    """Paths and imports start from the suite's folder."""
    sys.path.append(str(base))
    try:
        with chdir(base if base.is_dir() else "."):
            yield
    finally:
        sys.path.remove(str(base))


def _choose_table(run: Run, label: str | None) -> str:
    tables = [name for name, about in run.info["datasets"].items() if about["kind"] == "table"]
    if label is not None and label not in tables:
        raise InputError(unknown("table", label, tables))
    if not tables:
        raise InputError(f"{run.folder}: this run has only generated data, and no table to fit")
    if label is None and len(tables) > 1:
        raise InputError(f"this run has several tables; choose with --dataset: {', '.join(tables)}")
    return label or tables[0]


def _winner(run: Run, dataset: str) -> str:
    if (metric := run.deciding_metric) is None:
        raise InputError("this run measured no accuracy, so it has no winner; use --regressor")
    results = run.results[run.results["dataset"] == dataset]
    results = results[
        results["point"] == results.sort_values(["n", "m"], kind="stable")["point"].iloc[-1]
    ]
    standings = paired_differences(results, {metric: run.info["metrics"][metric]})
    if standings.empty:
        raise InputError(f"no regressor finished on {dataset}, so there is no winner")
    return str(standings["best"].iloc[0])


def _find(suite: Suite, kind: Kind, label: str) -> tuple[Entry, Params]:
    """The block behind a label, and its parameters there. No other block need still load."""
    labels = []
    for index, block in enumerate(getattr(suite.settings, f"{kind}s")):
        unloaded = Plugin(kind, block.use.rpartition(":")[2])
        for name, chosen in Entry(suite, (f"{kind}s", index), block, unloaded).labelled_grid():
            labels.append(name)
            if name != label:
                continue
            if block.use.startswith("<object") and block.use not in suite.objects:
                raise InputError(f"{label} was an object, which only bench.run's result holds")
            return find_entry(suite, Registry(), kind, index), {**block.params, **chosen}
    raise InputError(unknown(kind, label, labels))


def _entrant(run: Run, suite: Suite, label: str) -> Entrant:
    entry, params = _find(suite, "regressor", label)
    plugin = entry.plugin
    if not plugin.pickled and fingerprint(plugin).code not in run.info["code"].get(plugin.name, ""):
        warnings.warn(f"{label} or its libraries have changed since this run", stacklevel=1)
    return Entrant(plugin, params, {k: list(v) for k, v in entry.choices["tune"].items()})


def _read_again(plugin: Plugin, params: Params, about: Record) -> tuple[str, Arrays]:
    """The target's name, and the table."""
    table = call_dataset(Source(plugin, params), repeat=0)
    assert isinstance(table, Table)
    arrays, _ = to_arrays(table)
    if arrays.digest != about["content"]:
        raise InputError("the table has changed since this run judged the regressors; run it again")
    return about["target"], arrays


def _reader(entry: Entry, params: Params) -> Source:
    """The plugin that reads files, with the run's own settings if that is how it read its table."""
    plugin = Registry().find("dataset", template()["datasets"][0]["use"])
    same = params if entry.plugin == plugin else {}
    return Source(plugin, {k: v for k, v in same.items() if k not in ("path", *SIZES)})
