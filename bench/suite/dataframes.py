"""A DataFrame that is given in place of a table's file."""

from io import BytesIO
from pathlib import Path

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
                frame[name] = frame[name].astype("string")
            elif kind.name == "category":  # Parquet keeps only categories of text
                frame[name] = frame[name].astype(object).astype("string").astype("category")
        frame.to_parquet(content := BytesIO(), index=any(frame.index.names))
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"the DataFrame has a column that cannot be used: {error}") from None
    path = folder / f"{digest_bytes(content.getbuffer())}.parquet"
    if not (path.exists() and path.stat().st_size == content.tell()):
        write_bytes(path, content.getvalue())
    return path
