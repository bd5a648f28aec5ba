"""A quick version of tests/benchmarks/test_calibration.py: verdicts through one whole run."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.analysis.relevance import bands
from bench.analysis.responses import shape

TABLES = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "calibration_tables.py")
FAINT = ["number", "tiny share", "rare flag", "correlated", "40 levels"]
DECEPTIVE = ["categories", "correlated", "useless_groups", "sites", "drifting"]
DRAWS = (
    {f"faint {kind}": (partial(TABLES["faint"], kind=kind), 2) for kind in FAINT}
    | {name: (TABLES[name], 3) for name in DECEPTIVE}
    | {"pure_noise": (TABLES["pure_noise"], 3), "one_line": (TABLES["one_line"], 5)}
    | {"spectra": (TABLES["spectra"], 1)}
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    datasets = [
        block
        for kind, (draw, count) in DRAWS.items()
        for block in TABLES["dataset_blocks"](folder, kind, draw, count)
    ]
    regressors = [{"use": "scratch-ard"}, {"use": "scratch-map"}]
    suite = {"repeats": 10, "metrics": ["rmse"], "datasets": datasets, "regressors": regressors}
    done = bench.run(suite, out=folder / "run", store=folder / "store.sqlite", report=False)
    assert set(done.results["status"]) == {"ok"}
    return done


def of_the_best(run, table, *kinds):
    rows = TABLES["of_the_most_accurate"](run, table)
    return rows[rows["dataset"].str.rpartition(" #")[0].isin(kinds)]


def test_useless_columns_rarely_matter(run):
    rows = of_the_best(run, run.features, *DECEPTIVE, "pure_noise")
    useless = rows[rows["feature"].str.startswith("null")]
    assert len(useless) == 3 * (5 + 6 + 8 + 5 + 5 + 10)
    assert (useless["verdict"] == "matters").mean() <= 0.05
    apart = useless[~useless["group"].str.contains("real")]
    assert (apart["verdict"] == "group matters").mean() <= 0.05


def test_faint_columns_are_found(run):
    rows = of_the_best(run, run.features, *(f"faint {kind}" for kind in FAINT))
    assert (rows.query("feature == 'real'")["verdict"] == "matters").sum() >= 9


def test_a_strong_column_matters_and_its_relatives_only_belong_to_its_group(run):
    rows = run.features.query("dataset == 'faint correlated #0' and regressor == 'scratch-ard'")
    assert set(rows.query("feature in ('real', 'strong')")["verdict"]) == {"matters"}
    rows = of_the_best(run, run.features, "correlated")
    assert set(rows.query("feature in ('null 0.9', 'null 0.95')")["verdict"]) == {"group matters"}


def test_a_signal_is_found_where_there_is_one(run):
    assert (of_the_best(run, run.signal, "one_line")["verdict"] == "yes").sum() >= 4
    assert set(of_the_best(run, run.signal, "pure_noise")["verdict"]) == {"no"}


def test_a_spectrum_matters_as_a_group_and_its_band_is_named(run):
    rows = of_the_best(run, run.features, "spectra").query("~decoy")
    assert set(rows["verdict"]) <= {"group matters", "matters"}
    assert (rows["verdict"] == "matters").mean() <= 0.05
    assert rows["group_effect"].between(0.9, 1).all()
    [band] = bands(rows).itertuples()
    assert abs(int(band.peak.removeprefix("nm")) - 1070) <= 20


def test_several_repeats_give_a_columns_shape(run):
    cells = run.results.query("dataset == 'one_line #0' and regressor == 'scratch-ard'")["cell"]
    curves = [run.details[cell].responses["real"] for cell in cells if cell in run.details]
    assert len(curves) == 6
    assert shape(curves, overlap=0.25) == "rises"


def test_a_constant_target_and_tiny_tables_get_verdicts_without_a_fault(project):
    rng = np.random.default_rng(0)
    tables = {
        "constant": pd.DataFrame({"a": rng.normal(size=30), "b": ["u", "v", "w"] * 10, "y": 1.0}),
        "tiny": pd.DataFrame({"a": [1, 2, 3, 5], "b": list("uvuw"), "y": [1, 3, 2, 7]}),
    }
    project.write(
        "tables.py",
        f"""
        import numpy as np
        from bench.contracts import Column, Table

        def table(name: str):
            a, b, y = { {name: t.T.to_numpy().tolist() for name, t in tables.items()} }[name]
            levels = Column("b", np.array(["uvw".index(v) for v in b], float), tuple("uvw"))
            return Table([Column("a", np.array(a, float)), levels], Column("y", np.array(y, float)))
        """,
    )
    block = {"use": "./tables.py:table", "grid": {"name": list(tables)}, "decoys": 5}
    done = project.run(
        {"use": "./toys.py:Least", "params": {"penalty": 1}}, datasets=[block], repeats=4
    )
    assert set(done.results["status"]) == {"ok"}
    constant, tiny = (own for _, own in done.features.query("~decoy").groupby("dataset"))
    assert set(constant["verdict"]) == {"cannot be told from a decoy"}
    assert tiny["p"].between(0.01, 1).all()
