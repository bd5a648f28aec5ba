"""CSV files <-> DataFrames, with text staying text both ways."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.contracts import InputError
from bench.folder.layout import replacing, shield, unshield

_LABELS = (
    "dataset",
    "regressor",
    "metric",
    "axis",
    "quantity",
    "hardware",
    "regime",
    "limit",
    "note",
)


def read_frame(path: Path, types: Mapping[str, str]) -> pd.DataFrame:
    """`types` gives pandas types, "text", or "number" for whole numbers that may be missing."""
    text = [*_LABELS, *(name for name, kind in types.items() if kind == "text")]
    # As categories, a million copies of a label cost no more than one while they are read.
    kinds: Any = {name: kind for name, kind in types.items() if kind not in ("number", "boolean")}
    kinds |= dict.fromkeys(
        [*text, *(name for name in types if types[name] == "boolean")], "category"
    )
    try:
        frame = pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=[""])
    except (ValueError, FileNotFoundError) as error:
        raise InputError(f"{path}: this file is missing or damaged ({error})") from None
    frame.columns = pd.Index([unshield(name) for name in frame.columns])
    if lacking := types.keys() - set(frame.columns):
        raise InputError(f"{path}: this file is damaged: it has no column {min(lacking)!r}")
    for name, column in frame.items():
        if types.get(str(name)) == "boolean":
            codes = column.cat.codes.to_numpy()
            truth = np.append(column.cat.categories.astype(str) == "True", False)[codes]
            frame[name] = pd.arrays.BooleanArray(truth, codes < 0)
        elif _is_text(column):
            frame[name] = _mapped(column, unshield)
    return frame


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    text = {
        str(name): _mapped(column, shield) for name, column in frame.items() if _is_text(column)
    }
    safe = frame.assign(**text).rename(columns=lambda name: shield(str(name)))
    with replacing(path) as file:
        safe.to_csv(file, index=False)


def _is_text(column: "pd.Series[Any]") -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype) or column.dtype == object


def _mapped(column: "pd.Series[Any]", change: Callable[[str], str]) -> "pd.Series[Any]":
    """`change` applied to each distinct text, with "" where a value is missing."""
    codes, distinct = pd.factorize(column)
    changed = [change(value) if isinstance(value, str) else value for value in distinct]
    return pd.Series(np.array([*changed, ""], object)[codes], column.index, dtype=object)
