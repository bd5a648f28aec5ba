"""Tables from OpenML, fetched and cached by scikit-learn."""

from __future__ import annotations

from http.client import HTTPException

import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from bench.contracts import InputError, Table
from bench_datasets.frames import to_column


def openml(id: int, target: str | None = None) -> Table:
    """A table from openml.org, downloaded once into scikit-learn's data folder.

    id: the dataset's number, as in https://www.openml.org/d/44959.
    target: the column to predict; by default, the one that OpenML names.
    """
    fetched = _fetch(id)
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
    left_out = {
        "OpenML names it as a target": [name for name in declared if name != target],
        "free text": [name for name in frame if name not in usable],
    }
    notes = [
        f"OpenML dataset {id}: {details['name']}. Terms: {details.get('licence', 'unstated')}."
    ]
    notes += [f"Left out {', '.join(names)} ({why})." for why, names in left_out.items() if names]
    return Table(
        features=[to_column(usable[name]) for name in usable if name not in (target, *declared)],
        target=to_column(frame[target]),
        notes=notes,
        sources=(),  # the data behind an id never changes
    )


def _fetch(id: int) -> Bunch:
    if id < 1:
        raise InputError(f"`id` must be at least 1, not {id}")
    try:
        # With no target named: scikit-learn refuses one that has gaps, whose rows we only drop.
        return fetch_openml(data_id=id, target_column=None)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"could not fetch OpenML dataset {id} ({error}); "
            "the first use of a dataset needs a connection to openml.org"
        ) from error
    except ValueError as error:  # an unknown id, or a damaged download
        raise InputError(f"could not read OpenML dataset {id}: {error}") from error


def _frame(fetched: Bunch) -> pd.DataFrame:
    """A dataset in the sparse format arrives as a matrix, with each level as its number."""
    if isinstance(fetched.data, pd.DataFrame):
        return fetched.data
    frame = pd.DataFrame(fetched.data.toarray(), columns=fetched.feature_names)
    for name, levels in fetched.categories.items():
        frame[name] = frame[name].map(dict(enumerate(levels))).astype("category")
    return frame
