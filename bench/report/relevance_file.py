"""The rows of relevance.csv for a few cells. A large run's would not fit in memory whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bench.contracts import Array, InputError
from bench.folder.frames import read_frame
from bench.folder.layout import RELEVANCE_COLUMNS
from bench.results import Run

READ_WHOLE_BYTES = 10_000_000


class RelevanceFile:
    def __init__(self, run: Run) -> None:
        self._run, self._path = run, run.folder / "relevance.csv"

    def parts(self, cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The rows of these results' cells, with all of one regressor's in one part."""
        if self._path.exists() and self._path.stat().st_size > READ_WHOLE_BYTES:
            for _, own in cells["cell"].groupby(cells["regressor"], sort=False):
                yield self._read(own.to_numpy())
        else:
            whole = self._run.relevance
            yield whole[np.isin(whole["cell"].to_numpy(), cells["cell"].to_numpy())]

    def _read(self, cells: Array) -> pd.DataFrame:
        import tempfile

        owners, starts = self._stretches
        wanted = [0, *np.flatnonzero(np.isin(owners, cells))]
        with tempfile.TemporaryDirectory() as scratch, self._path.open("rb") as whole:
            with (part := Path(scratch, self._path.name)).open("wb") as file:
                for stretch in wanted:
                    whole.seek(starts[stretch])
                    file.write(whole.read(starts[stretch + 1] - starts[stretch]))
            return read_frame(part, RELEVANCE_COLUMNS)

    @cached_property
    def _stretches(self) -> tuple[Array, list[int]]:
        """The cell of each stretch of rows, -1 for the header's, and the bytes that bound them."""
        with self._path.open("rb") as file:
            position, quotes = len(file.readline()), 0
            owners, starts = [b"-1"], [0]
            for line in file:
                # After an odd number of quotes, a line continues a label that holds a line break.
                if quotes % 2 == 0 and (owner := line.partition(b",")[0]) != owners[-1]:
                    owners.append(owner)
                    starts.append(position)
                quotes += line.count(b'"')
                position += len(line)
        try:
            return np.array([*map(int, owners)]), [*starts, position]
        except ValueError as error:
            raise InputError(f"{self._path}: this file is damaged ({error})") from None
