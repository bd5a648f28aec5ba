import csv

import pytest

import bench

LABELS = ["=1+1", "NA", "007", "'quoted", "-x", "@a", "強度", 'a,"b"\nc', "True"]


def test_labels_stay_text_in_spreadsheets_and_come_back_whole(project):
    run = project.run(*({"use": "./toys.py:Least", "label": label} for label in LABELS))
    loaded = bench.load(run.folder)
    for table in (loaded.results, loaded.relevance, loaded.ranking):
        assert set(table["regressor"]) == set(LABELS)
    for name in ("results", "relevance", "ranking"):
        with (run.folder / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            assert not any(row["regressor"][0] in "=+-@" for row in csv.DictReader(file))


def test_labels_that_all_look_like_numbers_stay_text(project):
    datasets = [{"use": "./toys.py:plane", "label": label} for label in ("2020", "007")]
    run = project.run({"use": "./toys.py:Least", "label": "1.50"}, datasets=datasets)
    assert list(run.results["dataset"]) == ["2020", "007"]
    assert set(run.ranking["regressor"]) == {"1.50"}


def test_the_folder_has_its_documented_columns(project):
    run = project.run(metrics=["rmse", "nlpd"])
    required = {
        "results": "dataset regressor repeat n m threads host status reason cached fit_seconds "
        "predict_seconds peak_mb n_iter converged rmse nlpd",
        "relevance": "dataset regressor repeat n m feature native effect truth",
        "scaling": "dataset regressor axis quantity exponent low high",
        "ranking": "metric regressor mean_rank tied_with_best",
    }
    for table, columns in required.items():
        assert set(columns.split()) <= set(getattr(run, table).columns)
    assert run.results["nlpd"].isna().all()
    assert {pool["num_threads"] for pool in run.info.environment.blas} == {1}
    assert "numpy" in run.info.environment.libraries


def test_a_damaged_table_is_named(project):
    run = project.run()
    (run.folder / "results.csv").write_text("cell,dataset\n1,a\n")
    with pytest.raises(bench.InputError, match=r"results\.csv.*damaged"):
        bench.load(run.folder).results  # noqa: B018
