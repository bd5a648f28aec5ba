import itertools

import numpy as np
import pandas as pd
import pytest

DEFAULTS = {
    "point": "",
    "n": 200,
    "m": 10,
    "decoys": 0,
    "threads": 1,
    "hardware": "cpu",
    "status": "ok",
    "cached": False,
    "timed": True,
    "fit_seconds": np.nan,
    "predict_seconds": np.nan,
    "peak_mb": np.nan,
    "n_iter": np.nan,
    "sweep": "",
    "overlap": 0.0,
    "rows_digest": "",
}
_measurements = itertools.count()


def pytest_collection_modifyitems(items):
    """Awkward tables must be analysed without a warning."""
    for item in items:
        if item.path.parent.name == "analysis":
            item.add_marker(pytest.mark.filterwarnings("error"))


def _make_results(shape, **columns):
    """A results table of datasets × regressors × repeats; columns are broadcast to that shape."""
    dataset, regressor, repeat = np.indices(shape)
    datasets = np.array([f"d{index}" for index in range(shape[0])], dtype=str)[dataset]
    table = {
        "cell": np.arange(dataset.size).reshape(shape),
        "dataset": datasets,
        "family": datasets,
        "regressor": np.array([f"r{index}" for index in range(shape[1])], dtype=str)[regressor],
        "repeat": repeat,
        "measurement": f"run {next(_measurements)}",
    }
    table |= DEFAULTS | columns
    return pd.DataFrame({name: np.broadcast_to(v, shape).ravel() for name, v in table.items()})


@pytest.fixture(scope="session")
def make_results():
    return _make_results


@pytest.fixture(scope="session")
def make_sweep():
    def make(sizes, costs, axis="n", quantity="fit_seconds", **columns):
        """A sweep from costs of shape sizes × regressors × repeats."""
        sizes = np.asarray(sizes)[:, None, None]
        point = np.array([f"{axis}={size}" for size in sizes.ravel()])[:, None, None]
        swept = {"dataset": "d", "family": "d", "point": point, "sweep": axis, axis: sizes}
        return _make_results(np.shape(costs), **(swept | {quantity: costs} | columns))

    return make
