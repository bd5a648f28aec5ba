"""Tables from OpenML, fetched and cached by scikit-learn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPException

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from bench.contracts import InputError, Table
from bench_datasets.common import at_least
from bench_datasets.frames import to_column
from bench_datasets.openml_tasks import fetch_task


def openml(id: int | None = None, target: str | None = None, task: int | None = None) -> Table:
    """A table from openml.org, downloaded once into scikit-learn's data folder.

    id: the dataset's number, as in https://www.openml.org/d/44959.
    target: the column to predict; by default, the one that OpenML names.
    task: in place of those, a regression task's number, as in https://www.openml.org/t/363625.
        It brings its dataset, its target and its own folds.
    """
    if task is None:
        if id is None:
            raise InputError("give a dataset's number as `id`, or a task's as `task`")
        return _dataset(id, target)
    if id is not None or target is not None:
        raise InputError("a `task` names its own dataset and target; leave out `id` and `target`")
    at_least("task", task, 1)
    with _explained(f"task {task}"):
        found = fetch_task(task)
    table = _dataset(found.dataset, found.target)
    assert table.target is not None
    with _explained(f"task {task} (dataset {found.dataset})"):
        test_rows = found.test_rows(len(table.target.values))
    note = f"OpenML task {task}. Splits: {len(test_rows):,}."
    return replace(table, test_rows=test_rows, notes=[note, *table.notes])


def _dataset(id: int, target: str | None) -> Table:
    at_least("id", id, 1)
    with _explained(f"dataset {id}"):
        # With no target named: scikit-learn refuses one that has gaps, whose rows we only drop.
        fetched = fetch_openml(data_id=id, target_column=None)
    frame, details = _frame(fetched), fetched.details
    declared = [name for name in details.get("default_target_attribute", "").split(",") if name]
    if target is None:
        if len(declared) != 1:
            named = f"the targets {', '.join(declared)}" if declared else "no target"
            raise InputError(f"OpenML dataset {id} names {named}; choose a column as `target`")
        target = declared[0]
    if target not in frame:
        raise InputError(f"OpenML dataset {id} has no column {target!r}")
    if not pd.api.types.is_numeric_dtype(frame[target]):
        raise InputError(
            f"the target {target!r} of OpenML dataset {id} is not a number, so this is no "
            "regression; choose another dataset, or a numeric column as `target`"
        )

    usable = frame.select_dtypes(["number", "category"])
    # Each is one name or a list. scikit-learn has mostly dropped these already, in silence.
    marked = np.hstack([details.get(key, []) for key in ("row_id_attribute", "ignore_attribute")])
    left_out = {
        "OpenML marks it as an identifier, or as ignored": marked[marked != target].tolist(),
        "OpenML names it as a target": [name for name in declared if name != target],
        "free text": [name for name in frame if name not in usable],
    }
    notes = [
        f"OpenML dataset {id}: {details['name']}. Terms: {details.get('licence', 'unstated')}."
    ]
    notes += [f"Left out {', '.join(names)} ({why})." for why, names in left_out.items() if names]
    no_features = {target}.union(*left_out.values())
    return Table(
        features=[to_column(usable[name]) for name in usable if name not in no_features],
        target=to_column(frame[target]),
        notes=notes,
        sources=(),  # the data behind an id never changes
    )


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException) as error:
        raise InputError(
            f"could not fetch OpenML {what} ({error}); its first use needs a connection to "
            "openml.org"
        ) from error
    except ValueError as error:  # such as an unknown number, or a damaged download
        raise InputError(f"could not use OpenML {what}: {error}") from error


def _frame(fetched: Bunch) -> pd.DataFrame:
    """A dataset in the sparse format arrives as a matrix, with each level as its number."""
    if isinstance(fetched.data, pd.DataFrame):
        return fetched.data
    frame = pd.DataFrame(fetched.data.toarray(), columns=fetched.feature_names)
    for name, levels in fetched.categories.items():
        frame[name] = frame[name].map(dict(enumerate(levels))).astype("category")
    return frame
