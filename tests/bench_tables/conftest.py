import numpy as np
import pytest

from bench_tables.file import file, rows_to_predict


@pytest.fixture
def read(tmp_path):
    """`read(text or bytes, **settings)` saves a file and reads it, for any `features`."""

    def save_and_read(content, name="table.csv", features=None, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_to_predict(path, features, **settings) if features else file(path, **settings)

    return save_and_read


@pytest.fixture
def cells():
    """`cells(table)` gives each column as a list, target last, with None where it is missing."""

    def cell(column, value):
        if np.isnan(value):
            return None
        return value if column.levels is None else column.levels[int(value)]

    def as_lists(table):
        columns = [*table.features, *([table.target] if table.target else [])]
        return {
            each.name: [cell(each, value) for value in each.values.tolist()] for each in columns
        }

    return as_lists
