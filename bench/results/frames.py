"""CSV files to DataFrames and back, with text staying text both ways."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bench.contracts import InputError
from bench.results.columns import LATER_COLUMNS, shield, unshield
from bench.support.files import writing_text

_ALWAYS_TEXT = (
    *("dataset", "point", "regressor", "metric", "axis", "quantity"),
    *("hardware", "regime", "limit", "note"),
)


def read_frame(path: Path, types: Mapping[str, str], without: Collection[str] = ()) -> pd.DataFrame:
    """`types` has the columns that the file must hold, as in `columns.py`."""
    dtypes: Any = {
        name: object if kind == "text" else kind
        for name, kind in (dict.fromkeys(_ALWAYS_TEXT, "text") | dict(types)).items()
        if kind != "number"
    }
    try:
        frame = pd.read_csv(
            path,
            usecols=(lambda name: name not in without) if without else None,
            dtype=dtypes,
            keep_default_na=False,
            na_values=[""],
        )
    except (ValueError, FileNotFoundError) as error:
        raise InputError(f"{path}: this file is missing or damaged ({error})") from None
    frame = _with_text_changed(frame, unshield)
    for name in sorted(types.keys() - {*frame.columns, *without}):
        if name not in LATER_COLUMNS:
            raise InputError(f"{path}: this file is damaged: it has no column {name!r}")
        empty: dict[str, Any] = {"text": "", "bool": False}
        frame[name] = empty.get(types[name], float("nan"))
    return frame


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    with writing_text(path) as file:
        _with_text_changed(frame, shield).to_csv(file, index=False)


def _with_text_changed(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """In the header and in every column of text, where a missing value becomes ""."""
    changed = frame.copy(deep=False)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype) or column.dtype == object:
            codes, distinct = pd.factorize(column)
            texts = [change(value) if isinstance(value, str) else value for value in distinct]
            # A missing value's code is -1.
            changed[name] = pd.Series([*texts, ""], dtype=object).take(codes).set_axis(frame.index)
    return changed.rename(columns=lambda name: change(str(name)))
