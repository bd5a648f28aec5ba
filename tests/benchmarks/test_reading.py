"""Reading a large table, beside `pandas.read_csv` alone, which is told the file's dialect."""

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
TEXTS = {
    "a category": lambda rng: rng.choice(["north", "south", "east", "west"], ROWS),
    "identifiers": lambda rng: [f"item-{row}" for row in range(ROWS)],
    "timestamps": lambda rng: np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(ROWS),
}


@pytest.fixture
def compare(tmp_path, side_by_side, target):
    def measure(what, content, at_most, **for_pandas):
        path, name = tmp_path / "table.csv", f"read {ROWS:,} × {COLUMNS}, {what}"
        path.write_bytes(content)
        assert len(file(path, target="x1").target.values) == ROWS
        seconds = side_by_side(
            name,
            seconds=6,
            ours=lambda: file(path, target="x1"),
            pandas=lambda: pd.read_csv(path, **for_pandas),
        )
        path.unlink()
        target(f"{name}: times pandas", seconds["ours"] / seconds["pandas"], at_most=at_most)

    return measure


def drawn(cells):
    rng = np.random.default_rng(0)
    return {f"x{j}": DRAWS[cells](rng) for j in range(COLUMNS)}


def saved(columns):
    stream = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns), stream)
    return stream.getvalue().to_pybytes()


@pytest.mark.parametrize("cells", DRAWS)
def test_a_clean_table(cells, compare):
    compare(cells, saved(drawn(cells)), at_most=1.5)


@pytest.mark.parametrize("cells", ["all digits", "3 decimals"])
def test_decimal_commas(cells, compare):
    content = saved(drawn(cells)).translate(bytes.maketrans(b",.", b";,"))
    compare(f"{cells}, decimal commas", content, at_most=3, sep=";", decimal=",")


@pytest.mark.parametrize("footer", ["a note", "a total"])
def test_a_footer(footer, compare):
    columns = drawn("3 decimals")
    sums = [f"{values.sum():.3f}" for values in columns.values()]
    below = "\nSource: our survey" if footer == "a note" else ",".join(["Total", *sums[1:]])
    compare(f"{footer} below", saved(columns) + below.encode(), at_most=3, nrows=ROWS)


@pytest.mark.parametrize("text", TEXTS)
def test_a_text_column(text, compare):
    columns = drawn("3 decimals") | {"x0": TEXTS[text](np.random.default_rng(1))}
    compare(f"one column of {text}", saved(columns), at_most=3)
