"""A DataFrame that is given in place of a table's file."""

import re
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from bench.contracts import InputError
from bench.support.digests import digest_bytes
from bench.support.files import write_bytes


def save_frame(frame: object, folder: Path) -> Path:
    """As a file, so that workers can read it, and the saved suite and `fit_best` can again."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a path, a dict or a DataFrame, not a {type(frame).__name__}")
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"the DataFrame has two columns named {twice!r}")
    try:
        for name, kind in frame.dtypes.items():
            if kind.name.startswith("Sparse"):
                frame[name] = frame[name].to_numpy()
            elif kind.name == "object":  # it may mix numbers and text
                frame[name] = _as_text(frame[name])
            elif kind.name == "category":  # its levels may be of a type that Parquet lacks
                frame[name] = _as_text(frame[name].astype(object)).astype("category")
        frame.to_parquet(content := BytesIO(), index=any(frame.index.names))
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"the DataFrame has a column that cannot be used: {error}") from None
    path = folder / f"{digest_bytes(content.getbuffer())}.parquet"
    if not (path.exists() and path.stat().st_size == content.tell()):
        write_bytes(path, content.getvalue())
    return path


def _as_text(column: pd.Series) -> pd.Series:
    """A fraction gets an exponent, so that the reader cannot take its point for thousands."""

    def text(cell: object) -> str:
        if not isinstance(cell, float | np.floating | Decimal):
            return str(cell)
        return re.sub(r"^-?\d+\.\d+$", r"\g<0>e0", str(cell).removesuffix(".0"))

    return column.map(text, na_action="ignore").astype("string")
