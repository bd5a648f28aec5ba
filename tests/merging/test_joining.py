"""A merge gives what one run of everything does."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import bench
from bench.results.merging import writing

KEY = ["dataset", "point", "regressor", "repeat"]
PLANE = {"use": "./toys.py:plane"}


def in_order(table, key=KEY):
    return table.sort_values(key, kind="stable", ignore_index=True)


def predictions(run):
    rows = run.results[["cell", *KEY]].merge(run.predictions)
    return in_order(rows.drop(columns="cell"))


def assert_same(merged, whole):
    """The runs share a store, so even their costs are the same."""

    def equal(one, other):
        pd.testing.assert_frame_equal(one, other, rtol=1e-10, atol=1e-12, check_like=True)

    own = ["cell", "cached", "merged_from"]
    equal(*(in_order(run.results.drop(columns=own)) for run in (merged, whole)))
    equal(*(in_order(run.relevance.drop(columns="cell")) for run in (merged, whole)))
    equal(predictions(merged), predictions(whole))
    equal(*(in_order(run.standings, [*KEY[:3], "metric"]) for run in (merged, whole)))
    equal(*(in_order(run.ranking, ["metric", "regressor"]) for run in (merged, whole)))
    equal(*(in_order(run.features, KEY[:3]) for run in (merged, whole)))
    cells = [in_order(run.results)["cell"] for run in (merged, whole)]
    assert [merged.details.get(c) is None for c in cells[0]] == [
        whole.details.get(c) is None for c in cells[1]
    ]
    for ours, theirs in zip(*cells, strict=True):
        if ours in merged.details:
            assert vars(merged.details[ours]) | {"cell": theirs} == vars(whole.details[theirs])


def test_two_runs_of_one_regressor_each_are_one_run_of_both(run, merge, table, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 7)  # fewer than a cell has
    datasets = [PLANE | {"grid": {"noise": [0.1, 1.0]}}, table(decoys=2)]
    suite = {"datasets": datasets, "repeats": 4, "metrics": ["rmse", "nlpd", "r2"], "floor": True}
    least = {"use": "./toys.py:Least", "label": "-least", "grid": {"penalty": [0.5, 20]}}
    one, other = run("one", "Spread", **suite), run("other", least, **suite)
    whole = run("whole", "Spread", least, **suite)
    merged = merge(one, "other")
    assert_same(bench.load("merged"), whole)
    assert len(merged.predictions) == len(one.predictions) + len(other.predictions) > 0
    assert merged.predictions["cell"].is_monotonic_increasing
    assert (merged.info.notes, merged.info.remarks) == ([], [])
    assert merged.info.axes == whole.info.axes
    assert_same(merge("merged", "whole", "one", out="again"), whole)
    assert not bench.compare(whole, merged).regressed


def test_datasets_repeats_and_sizes_of_one_entrant_are_joined(run, merge, table):
    def swept(*sizes):
        return PLANE | {"sweep": {"n": list(sizes)}}

    whole = run("whole", "Spread", datasets=[swept(20, 40, 80), table()], repeats=3)
    parts = [
        run("few", "Spread", datasets=[swept(20, 40)], repeats=2),
        run("large", "Spread", datasets=[swept(80)], repeats=3),
        run("more", "Spread", datasets=[swept(20, 40), table()], repeats=3),
    ]
    merged = merge(*parts)
    assert_same(merged, whole)
    assert merged.results["merged_from"].value_counts().to_dict() == {
        "few": 4,
        "large": 3,
        "more": 5,
    }


def test_a_metric_that_a_run_lacks_comes_from_its_predictions(run, merge, table, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 50)
    suite = {"datasets": [PLANE, table()], "repeats": 3}
    metrics = ["mae", "r2", "rmse", "coverage95", "interval_score95"]
    wide = {"use": "./models.py:Spread", "label": "wide", "params": {"penalty": 9.0}}
    run("one", "Spread", "Least", metrics=["rmse"], **suite)
    run("other", wide, metrics=[m for m in metrics if m != "rmse"], **suite)
    whole = run("whole", "Spread", "Least", wide, metrics=metrics, **suite)
    merged = merge("one", "other")
    assert_same(merged, whole)
    assert merged.info.remarks == []


def test_any_other_stays_empty_and_is_told_until_it_is_measured(project, run, merge):
    own = "from bench.contracts import metric\nopen('ran', 'w')\nmiss = metric()(lambda y, mean: 1)"
    project.write("own.py", own)
    wide = {"use": "./models.py:Spread", "label": "wide", "params": {"penalty": 9.0}}
    metrics = ["crps", "./own.py:miss", "rmse"]
    run("rich", "Spread", metrics=metrics)
    run("poor", wide, metrics=["rmse"])
    (project.folder / "ran").unlink()
    for merged in (merge("rich", "poor"), merge("merged", out="again")):
        cells = merged.results.set_index("regressor")
        assert cells.loc["wide", ["crps", "miss"]].isna().all()
        assert cells["unscored"].to_dict() == {"Spread": "", "wide": "crps miss"}
        assert next(iter(merged.info.metrics)) == "rmse"
        [remark], [note] = merged.info.remarks, merged.info.notes
        assert "wide: crps, miss" in remark
        assert "in poor" in note
        assert "fits nothing" in note
    assert not (project.folder / "ran").exists()

    assert run("mended", wide, metrics=metrics).results["cached"].all()
    merged = merge("merged", "mended", out="mended-merge")
    assert merged.results[["crps", "miss"]].notna().all(axis=None)
    assert merged.info.remarks == []


def test_failures_keep_their_draws_and_their_logs(run, merge):
    parts = [run(name, name, repeats=8) for name in ("Moody", "Broken", "Spread")]
    whole = in_order(run("whole", "Moody", "Broken", "Spread", repeats=8).results)
    assert set(parts[0].results["status"]) == {"ok", "error"}
    for out, sources in (("forwards", parts), ("backwards", parts[::-1])):
        merged = merge(*sources, out=out)
        cells = in_order(merged.results)
        pd.testing.assert_frame_equal(cells[[*KEY, "status"]], whole[[*KEY, "status"]])
        of_draws = whole[whole["regressor"] == "Spread"].set_index("repeat")["rows_digest"]
        assert list(cells["rows_digest"]) == list(cells["repeat"].map(of_draws))
        logs = [merged.log(cell) for cell in cells["cell"][cells["regressor"] == "Moody"]]
        assert logs == [parts[0].log(cell) for cell in range(8)]
        assert len(set(logs)) == 8


def test_repeats_are_renumbered_by_their_rows(project, run, merge, table):
    def folds(name, *starts):
        for place, start in enumerate(starts):
            project.write(f"{name}/{place}.txt", " ".join(map(str, range(start, start + 10))))
        return [table(split={"test_rows": f"{name}/*.txt"})]

    run("one", "Spread", datasets=folds("first", 0, 10, 20))
    run("other", "Least", datasets=folds("second", 20, 40, 0, 50))
    merged = merge("one", "other")
    firsts = predictions(merged).groupby(["regressor", "repeat"])["row"].min()
    assert firsts["Spread"].to_dict() == {0: 0, 1: 10, 2: 20}
    assert firsts["Least"].to_dict() == {0: 0, 2: 20, 3: 50, 4: 40}
    assert set(merged.results["status"]) == {"ok"}
    repeats = merged.results.set_index("cell")["repeat"]
    assert list(merged.relevance["repeat"]) == list(merged.relevance["cell"].map(repeats))


def test_a_fixed_design_keeps_its_repeats(run, merge, project, table):
    for name in "abc":
        project.write(f"same/{name}.txt", "1 2 3")
    run("one", "Spread", datasets=[table(split={"test_rows": "same/[ab].txt"})])
    run("other", "Least", datasets=[table(split={"test_rows": "same/*.txt"})])
    cells = merge("one", "other").results
    assert cells["rows_digest"].nunique() == 1
    assert list(cells["repeat"]) == [0, 1, 0, 1, 2]


def test_a_cell_that_ended_ok_replaces_its_failure(project, run, merge):
    flaky = "import os\nfrom toys import Least\nclass Flaky(Least):\n  def fit(self, X, y):\n"
    project.write("flaky.py", flaky + "    os.stat('ready'); super().fit(X, y)")
    run("early", {"use": "./flaky.py:Flaky"}, repeats=3)
    project.write("ready", "")
    run("late", {"use": "./flaky.py:Flaky"}, repeats=2)
    merged = merge("early", "late")
    assert list(in_order(merged.results)["status"]) == ["ok", "ok", "error"]
    assert any("2 cells of Flaky failed" in note for note in merged.info.notes)


def test_other_errors_on_the_same_rows_are_told_and_never_chosen_from(project, run, merge):
    noisy = "import os\nfrom toys import Least\nclass Noisy(Least):\n  def predict(self, X):\n"
    project.write("noisy.py", noisy + "    return super().predict(X) + os.path.exists('worse')")
    run("better", {"use": "./noisy.py:Noisy"})
    project.write("worse", "")
    worse = run("worse-run", {"use": "./noisy.py:Noisy"}, fresh=True)
    merged = merge(worse, "better")
    assert list(merged.results["rmse"]) == list(worse.results["rmse"])
    assert any("Noisy differ" in note for note in merged.info.notes)


@pytest.mark.parametrize("other", [{"hardware": "another"}, {"threads": 2}])
def test_costs_stay_apart_and_scores_are_paired(run, merge, other):
    run("here", "Spread", repeats=3)
    there = run("there", "Least", repeats=3)
    there.results.assign(**other).to_csv(there.folder / "results.csv", index=False)
    for merged in (merge("here", "there"), merge("merged", "there", out="again")):
        standings = merged.standings.set_index("metric")
        assert standings.loc["fit_seconds", "hardware"].nunique() == 2
        assert list(standings.loc["fit_seconds", "verdict"]) == ["best", "best"]
        assert list(standings.loc["rmse", "verdict"]) == ["best", "as good"]


def test_an_absent_regressor_is_no_failure_and_is_told(run, merge, table):
    run("one", "Spread", datasets=[PLANE, table()])
    run("other", "Least")
    merged = merge("one", "other")
    assert list(merged.results["status"]) == ["ok"] * 3
    assert "Least on homes" in merged.info.remarks[0]


def test_one_name_for_a_datasets_axis_and_a_regressors(project, run, merge):
    project.write("tilt.py", "from toys import plane\ndef tilt(penalty=1): return plane(penalty)")
    run("one", "Spread", datasets=[{"use": "./tilt.py:tilt", "grid": {"penalty": [2, 3]}}])
    run("other", {"use": "./toys.py:Least", "grid": {"penalty": [5, 6]}})
    cells = merge("one", "other").results
    np.testing.assert_array_equal(cells["penalty"], [2, 3, np.nan, np.nan])
    np.testing.assert_array_equal(cells["regressor_penalty"], [np.nan, np.nan, 5, 6])


def test_a_source_needs_only_its_results(project, run, merge):
    full, scores = run("full", "Spread"), run("scores", "Least", metrics=["mae"])
    (project.folder / "bare").mkdir()
    for name in ("run.json", "results.csv"):
        shutil.copy(scores.folder / name, "bare")
    merged = merge("bare", "full")
    assert list(merged.results["mae"].notna()) == [True, True]
    assert list(merged.results["unscored"]) == ["rmse", ""]
    assert set(merged.predictions["cell"]) == set(merged.relevance["cell"]) == {1}
    assert len(merged.predictions) == len(full.predictions)
    assert len(merge("bare", "scores", out="both").predictions) == len(scores.predictions)


def test_the_command_answers_and_can_be_repeated_and_fits_no_model(project, run, table):
    run("runs/one", "Spread", datasets=[table()], repeats=3)
    run("runs/the other", {"use": "mean"}, datasets=[table()], repeats=3)
    done = project.cli("merge", project.folder / "runs/one", "runs/the other", "--out", "merged")
    assert done.returncode == 0, done.stderr
    assert "Use Spread" in done.stdout
    assert "Spread" in (project.folder / "merged/report.html").read_text()
    assert str(project.folder) not in (project.folder / "merged/run.json").read_text()

    merged = bench.load("merged")
    assert project.cli(*shlex.split(merged.info.command)[3:], "--no-report").returncode == 0
    [repeated] = project.folder.glob("results/merged/*")
    assert bench.load(repeated).info == merged.info

    with pytest.raises(bench.InputError, match=r"run runs/one .* --regressor Spread"):
        bench.export(merged, "homes.model")
    with pytest.raises(bench.InputError, match="run runs/the other "):
        merged.fit_best("mean")
