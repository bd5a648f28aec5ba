"""Published scores beside a run's."""

import numpy as np
import pandas as pd
import pytest

CLEAN = """dataset,regressor,rmse,rmse_se,fit_seconds
plane,Net,0.25,0.01,1500.5
plane,Réseau élagué,0.5,,
homes,Net,1.125,,2
"""
SAVED = {
    "as Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "in Windows-1252": CLEAN.encode("cp1252"),
    "as Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "with decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "under a title": f"Table 2,,\n\n{CLEAN}\n,,,,\n".encode(),
    "by hand": CLEAN.replace(",,", ",–,").replace(",", " , ").encode(),
    "with headings": CLEAN.replace("rmse", "RMSE").replace("_", " ").encode(),
    "by pandas": ("," + CLEAN.replace("\n", "\n7,")[:-2]).encode(),
}
COLUMNS = ["dataset", "regressor", "rmse", "rmse_se", "fit_seconds"]


@pytest.fixture
def ours(run, table):
    datasets = [{"use": "./toys.py:plane"}, table()]
    return run("ours", "Spread", datasets=datasets, repeats=2, metrics=["coverage95", "rmse"])


def published(run):
    return run.results[run.results["published"]].reset_index(drop=True)


def test_rows_are_marked_and_take_their_datasets_columns(project, ours, merge):
    project.write(
        "paper.csv", CLEAN + "elsewhere,Net,1,,\nfar,Net,unread,,\nfar,Tree,1,,\nhomes,Tree"
    )
    for merged in (merge("paper.csv", ours), merge("merged", "paper.csv", out="again")):
        cells = published(merged)
        assert list(cells["rmse"]) == [0.25, 0.5, 1.125]
        np.testing.assert_array_equal(cells["rmse_se"], [0.01, np.nan, np.nan])
        np.testing.assert_array_equal(cells["fit_seconds"], [1500.5, np.nan, 2])
        marks = cells[["repeat", "status", "rows_digest", "hardware", "unscored"]]
        assert marks.drop_duplicates().to_numpy().tolist() == [
            [-1, "ok", "", "published", "coverage95"]
        ]
        shared = ["dataset", "point", "family", "n", "n_test", "m", "dataset_block"]
        assert len(cells[shared].merge(ours.results[shared].drop_duplicates())) == 3
        files = {label: about.published_in for label, about in merged.info.regressors.items()}
        assert files == {"Spread": "", "Net": "paper.csv", "Réseau élagué": "paper.csv"}
        unmatched, blank = merged.info.notes
        assert "2 datasets that no run has: elsewhere, far" in unmatched
        assert "line 8" in blank
        assert list(merged.info.metrics) == ["rmse", "coverage95"]
        assert len(merged.predictions) == len(ours.predictions)


def test_files_as_people_save_them(project, ours, merge):
    project.write("paper.csv", CLEAN)
    expected = published(merge(ours, "paper.csv"))[COLUMNS]
    for how, content in SAVED.items():
        (project.folder / "paper.csv").write_bytes(content)
        found = published(merge(ours, "paper.csv", out=how))[COLUMNS]
        pd.testing.assert_frame_equal(found, expected, obj=how)


def test_a_bad_file_is_refused_with_its_place(project, ours, refusal):
    header = "dataset,regressor,rmse\n"
    cases = {
        "name,model,rmse\nplane,Net,1": "neither a run's folder nor",
        header: "no scores",
        "dataset,regressor,rsme\nplane,Net,1": "did you mean 'rmse'",
        "dataset,regressor,rmse,RMSE\nplane,Net,1,2": "two columns are named rmse",
        header + "Plane,Net,1\nhome,Net,1": "Plane (nearest: plane), home (nearest: homes)",
        header + "plane,Net,1\n,Tree,1": "line 3 names no dataset",
        header + "plane,,1": "line 2",
        header + "plane,Net,0,25": "line 2 has more cells",
        header + "\nplane,Net,0.25 ± 0.01": "line 3: rmse is '0.25 ± 0.01'",
        header + 'plane,Net,"1,250"': "line 2: rmse is '1,250'",
        "dataset;regressor;rmse\nplane;Net;0,5\nhomes;Net;1.250": "line 3: rmse is '1.250'",
        header + "plane,Net,-1": "from 0 to inf",
        "dataset,regressor,coverage95\nplane,Net,94": "from 0 to 1",
        header + "plane,Net,1\nplane,Net,2": "line 3: on plane, the regressor 'Net' has other",
        header + "plane,Spread,1": "'Spread' was also run",
    }
    for content, cause in cases.items():
        project.write("paper.csv", content)
        assert cause in refusal(ours, "paper.csv")
    assert "at least one run" in refusal("paper.csv")
    assert "neither a run's folder nor" in refusal(ours, "ours/predictions.parquet")


def test_scores_that_clash_or_have_no_place(project, run, ours, merge, refusal):
    project.write("paper.csv", CLEAN)
    project.write("another.csv", CLEAN)
    assert "Net is in paper.csv, another.csv" in refusal(ours, "paper.csv", "another.csv")
    merged = merge(ours, "paper.csv")
    project.write("paper.csv", CLEAN.replace("0.25", "0.2"))
    assert "Net has two published scores on plane" in refusal(merged, "paper.csv")
    assert "published_in" in refusal(merged, run("net", {"use": "mean", "label": "Net"}))
    swept = run("swept", "Least", datasets=[{"use": "./toys.py:plane", "sweep": {"n": [9, 20]}}])
    assert "several points" in refusal(swept, "paper.csv")


def test_published_scores_are_ranked_by_their_own_uncertainty(project, run, merge):
    ours = run("ours", "Spread", datasets=[{"use": "./toys.py:plane"}], repeats=8)
    own = ours.results.query("dataset == 'plane'")["rmse"].mean()
    rows = {"Far": (30 * own, ""), "Behind": (3 * own, own / 100), "Vague": (1.2 * own, own)}
    lines = (f"plane,{label},{rmse},{se}" for label, (rmse, se) in rows.items())
    project.write("paper.csv", "\n".join(["dataset,regressor,rmse,rmse_se", *lines]))
    merged = merge(ours, "paper.csv")
    table = merged.standings.query("dataset == 'plane' and metric == 'rmse'")
    assert table[["regressor", "verdict", "published"]].to_numpy().tolist() == [
        ["Spread", "best", False],
        ["Vague", "cannot tell", True],
        ["Behind", "worse", True],
        ["Far", "worse", True],
    ]
