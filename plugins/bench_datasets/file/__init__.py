"""The user's own table."""

from __future__ import annotations

from pathlib import Path

from bench.contracts import Column, InputError, Table


def file(path: str, target: str | int | None = None) -> Table:
    """A CSV file of numbers with a header. `target` names the column to predict."""
    import pandas as pd

    try:
        frame = pd.read_csv(path, dtype=float)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    columns = {name: Column(name, frame[name].to_numpy()) for name in frame}
    name = list(columns)[-1] if target is None else target
    if name not in columns:
        raise InputError(f"{path}: no column is named {name!r}")
    chosen = columns.pop(name)
    return Table(list(columns.values()), chosen, sources=[str(Path(path).resolve())])
