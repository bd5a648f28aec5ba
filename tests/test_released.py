"""What a release stored must open whole. `released/` holds what each of them wrote."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.cli import execute
from bench.execute.store import Store

WRITTEN_IN = "/home/user/project"
"""Stands for the folder of the runs, in the files that name it."""


@pytest.fixture(autouse=True)
def released(project, request):
    release = getattr(request, "param", "0.1.0")
    shutil.copytree(Path(__file__).with_name("released") / release, Path(), dirs_exist_ok=True)
    for path in (*Path().glob("*/run.json"), *Path().glob("*/suite.toml")):
        path.write_text(path.read_text().replace(WRITTEN_IN, str(project.folder)))
    for table in project.folder.glob("*.csv"):
        os.utime(table, (0, 0))  # as it was before the runs, which a checkout forgets


of_0_2_0 = pytest.mark.parametrize("released", ["0.2.0"], indirect=True)


@pytest.mark.parametrize(
    ("released", "folder"),
    [("0.1.0", "table"), ("0.1.0", "mixed"), ("0.2.0", "fish"), ("0.2.0", "weeks")],
    indirect=["released"],
)
def test_a_folder_opens_with_all_its_values_and_gets_a_report(folder):
    run = bench.load(folder)
    for name in ("results", "relevance", "scaling", "ranking"):
        saved = pd.read_csv(f"{folder}/{name}.csv").select_dtypes("number").dropna(axis=1)
        loaded = getattr(run, name)[saved.columns]
        pd.testing.assert_frame_equal(loaded, saved, check_dtype=False)
    assert len(run.results) == run.info.cells
    assert len(run.details) == len(Path(folder, "details/cells.jsonl").read_text().splitlines())
    assert execute(["report", folder]) == 0
    assert "scratch-" in Path(folder, "report.html").read_text()


def test_every_stored_cell_is_read_and_outlives_a_new_run():
    def stored():
        with closing(Store(Path("store.sqlite"))) as store:
            return [store.result(row) for row in range(1, 81)]

    before = stored()
    saved = pd.concat(bench.load(folder).results for folder in ("table", "mixed"))
    by_measurement = saved.dropna(subset="rmse").set_index("measurement")["rmse"]
    read = {cell.measurement: cell.scores.metrics["rmse"] for cell in before if cell.status == "ok"}
    assert read == pytest.approx(by_measurement.to_dict())

    again = bench.run("mixed.toml", store="store.sqlite", out="again", report=False)
    assert not again.results["cached"].any()  # the measuring code has changed
    assert stored() == before
    with closing(sqlite3.connect("store.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM cells").fetchone() == (120,)

    changes = bench.compare("mixed", "again").changes
    generated = changes[(changes["dataset"] == "sparse-linear") & (changes["quantity"] == "rmse")]
    assert len(generated) == 11
    has_new_method = generated["regressor"].str.startswith("scratch-ard")  # see CHANGELOG.md
    assert generated["change"][~has_new_method].abs().max() < 1e-6
    assert generated["change"][has_new_method].abs().max() < 2  # percent


def test_the_saved_suite_runs_again():
    run = bench.run("table/suite.toml", store="store.sqlite", only="scratch-ard", report=False)
    assert list(run.results["status"]) == ["ok"] * 10
    assert run.results["rmse"].mean() < 20


def test_predictions_are_the_same(capsys):
    words = "predict mixed new.csv --dataset complete --regressor Declines --out now.csv"
    assert execute(words.split()) == 0
    now, then = pd.read_csv("now.csv"), pd.read_csv("predicted.csv")
    assert list(now["prediction"]) == pytest.approx(list(then["prediction"]))
    # The interval's width comes from a cross-validation, whose folds are drawn anew.
    assert list(now["high"] - now["low"]) == pytest.approx(
        list(then["high"] - then["low"]), rel=0.3
    )
    assert "otherwise" not in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("folder", "dataset"), [("table", "homes"), ("mixed", "regions")])
def test_a_table_still_predicts_until_it_is_edited(folder, dataset):
    table = pd.read_csv(f"{dataset}.csv", keep_default_na=False, na_values=[""])
    errors = bench.load(folder).fit_best(dataset=dataset).predict(table) - table["price"]
    assert errors.abs().mean() < 0.5 * table["price"].std()
    table.assign(area=table["area"] + 1).to_csv(f"{dataset}.csv", index=False)
    with pytest.raises(bench.InputError, match="has changed"):
        bench.load(folder).fit_best(dataset=dataset)


@of_0_2_0
def test_every_cell_that_0_2_0_stored_is_read():
    with closing(Store(Path("store.sqlite"))) as store:
        cells = [store.result(row) for row in range(1, 41)]
    saved = pd.concat(bench.load(folder).results for folder in ("fish", "weeks"))
    read = {cell.measurement: cell.scores.metrics["rmse"] for cell in cells}
    assert read == pytest.approx(saved.set_index("measurement")["rmse"].to_dict())


@of_0_2_0
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_run_that_set_a_row_aside_predicts_as_it_did_and_says_so():
    model, then = bench.load("fish").fit_best("scratch-map"), pd.read_csv("predicted.csv")
    assert (model.card.training_rows, model.card.scale.kind) == (49, "log")
    assert "line 12" in model.card.statement()
    assert list(model.predict("catch.csv")) == pytest.approx(list(then["prediction"]), rel=0.02)
    assert bench.load("weeks").fit_best("scratch-map").card.measured.split == "time"
