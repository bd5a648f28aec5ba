"""Reading a large clean table, beside pandas.read_csv alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from bench_tables.file import file

ROWS, COLUMNS = 1_000_000, 20
DRAWS = {
    "all digits": lambda rng: rng.normal(size=ROWS),
    "3 decimals": lambda rng: rng.normal(size=ROWS).round(3),
    "whole numbers": lambda rng: rng.integers(0, 100, ROWS),
}


@pytest.mark.parametrize("cells", DRAWS)
def test_reading_a_clean_table(cells, tmp_path, side_by_side, target):
    rng, path = np.random.default_rng(0), tmp_path / "clean.csv"
    pyarrow.csv.write_csv(pa.table({f"x{j}": DRAWS[cells](rng) for j in range(COLUMNS)}), path)
    name = f"read {ROWS:,} × {COLUMNS}, {cells}"
    seconds = side_by_side(
        name, seconds=8, ours=lambda: file(path, target="x0"), pandas=lambda: pd.read_csv(path)
    )
    path.unlink()
    target(f"{name}: times pandas", seconds["ours"] / seconds["pandas"], at_most=1.5)
