"""What a run says of a user's table, against the table's own truth."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import bench
from bench.cli import execute

from .cases import features, sentences

TABLES = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "calibration_tables.py")


def run_table(frame, regressors="scratch-ard", **options):
    frame.to_csv("t.csv", index=False)
    return bench.run("t.csv", target="y", regressors=regressors, **({"report": False} | options))


def said(run):
    return " ".join(sentences(run))


def line(rows=300, noise=0.5):
    rng = np.random.default_rng(0)
    frame = features(rng, rows)
    return frame.assign(y=2 * frame["x0"] + noise * rng.normal(size=rows))


def test_one_error_stands_in_the_run_on_the_page_and_in_the_model(project):
    frame = line()
    run = run_table(frame, report=True)
    rows = run.predictions
    assert set(rows["row"].value_counts()) == {2}
    assert rows["row"].nunique() == len(frame)
    squares = ((rows["y"] - rows["mean"]) ** 2).mean()
    [standing] = run.standings.query("metric == 'rmse'")["mean"]
    [signal] = run.signal.itertuples()
    card = run.fit_best().card
    assert [standing, signal.rmse, card.measured.rmse] == pytest.approx([squares**0.5] * 3)
    assert signal.r2 == pytest.approx(1 - squares / frame["y"].var(ddof=0))
    assert f"off by {standing:.3f}" in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("kind", ["factorial", "Box-Behnken", "central composite"])
def test_a_designs_factors_are_found(project, kind):
    run = run_table(TABLES["design"](np.random.default_rng(0), kind), ["quadratic", "scratch-ard"])
    rows = TABLES["of_the_most_accurate"](run, run.features)
    assert set(rows["feature"][rows["verdict"] == "matters"]) == {"strong", "real"}


def test_a_factorials_p_is_that_of_an_analysis_of_variance(project):
    corners = np.repeat([[-1, -1], [-1, 1], [1, -1], [1, 1]], 4, axis=0)
    frame = pd.DataFrame(corners, columns=["a", "b"])
    y = frame["y"] = frame["a"] + 0.3 * frame["b"] + np.random.default_rng(0).normal(size=16)
    means = (frame.groupby(by)["y"].transform("mean") for by in (["a", "b"], "b"))
    within, without_a = (((y - own) ** 2).sum() for own in means)
    design = run_table(frame, "mean").info.datasets["t"].design
    assert design.p["a"] == pytest.approx(stats.f.sf((without_a / within - 1) * 12 / 2, 2, 12))
    assert design.noise == pytest.approx((within / 12) ** 0.5)


def test_a_response_surface_keeps_its_centre(project):
    frame = TABLES["design"](np.random.default_rng(1), "Box-Behnken").drop(columns="y")
    noise = np.random.default_rng(1).normal(0, 0.2, len(frame))
    y = 200 - (frame**2) @ [10, 8, 6] + frame @ [5, 3, 2] + noise
    model = run_table(frame.assign(y=y), ["quadratic", "scratch-ard"]).fit_best()
    assert model.predict(dict.fromkeys(frame, 0))[0] == pytest.approx(200, abs=0.6)


def test_a_far_worse_model_is_no_equal_though_one_row_shows_it(project):
    frame = line(60, noise=0.01)
    frame.loc[0, ["x0", "y"]] = 1000, 2000
    run = run_table(frame, ["scratch-ard", "extra-trees"])
    assert list(run.recommended["leaders"][0]) == ["scratch-ard"]


def test_a_wave_is_not_said_to_rise(project):
    frame = line(150, noise=0.1)
    frame["y"] += np.sin(2 * frame["x0"]) - 2 * frame["x0"]
    text = said(run_table(frame, "scratch-gp"))
    assert "x0 (" in text
    assert "y rises with x0" not in text


def test_the_largest_errors_are_placed_only_where_they_differ(project):
    frame = line(400)
    assert "errors are largest" not in said(run_table(frame))
    frame["site"] = np.resize(["north", "south", "east", "west"], 400)
    frame["y"] += (frame["site"] == "east") * np.random.default_rng(1).normal(0, 2, 400)
    assert "errors are largest where site is east" in said(run_table(frame))


def test_the_answer_says_whose_intervals_hold(project):
    project.write(
        "sure.py",
        """
        from toys import Least

        class Sure(Least):
            def predict(self, X, return_std=False):
                mean = X @ self.coef_
                return (mean, 0 * mean + 0.16) if return_std else mean
        """,
    )
    run = run_table(line(), ["scratch-ard", "./sure.py:Sure", "./toys.py:Least"])
    means = run.standings.set_index(["metric", "regressor"])["mean"]
    assert means["width95", "scratch-ard"] == pytest.approx(2 * 1.96 * 0.5, rel=0.1)
    text = said(run)
    assert f"hold for scratch-ard (cover {means['coverage95', 'scratch-ard']:.0%}" in text
    assert f"too narrow for Sure (cover {means['coverage95', 'Sure']:.0%}" in text
    assert "None from Least" in text


def test_compare_fails_on_a_flipped_sign_and_passes_nothing_unjudged(project):
    def run(name, factor):
        source = "from toys import Least\nclass Own(Least):\n  def predict(s, X): return "
        project.write("own.py", f"{source}{factor} * X @ s.coef_")
        project.run("./own.py:Own", options={"out": name})

    for name, factor in {"base": 1, "flipped": -1, "shrunk": 0.96}.items():
        run(name, factor)
    statuses = [
        execute(["compare", "base", name, "--only", "accuracy"])
        for name in ("base", "flipped", "shrunk")
    ]
    assert statuses == [0, 1, 3]


def test_timing_can_be_asked_of_any_suite(project):
    assert not project.run().results["timed"].any()
    assert project.run(options={"timing": True}).results["timed"].all()


def test_stretches_of_a_series_that_err_alike_name_no_place(project):
    placed = []
    for rng in map(np.random.default_rng, range(6)):
        series = pd.DataFrame(lfilter([1], [1, -0.9], rng.normal(size=(400, 4)), axis=0))
        frame = series.iloc[:, :3].add_prefix("x").assign(y=2 * series[0] + series[3])
        placed.append("errors are largest" in said(run_table(frame, split="blocks")))
    assert sum(placed) <= 1


def test_a_survey_of_a_few_categories_is_no_design(project):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers([2, 4], size=(600, 2)), columns=["sex", "band"])
    frame = frame.assign(flag=1 * (rng.random(600) < 0.1), y=frame["band"] + rng.normal(size=600))
    assert run_table(frame).info.datasets["t"].design is None


def test_a_design_that_nothing_predicts_recommends_no_guess(project):
    frame = pd.DataFrame(list(product((-1, 1), repeat=4)) * 2, columns=list("abcd"))
    y = 5 * frame["a"] * frame["b"] * frame["c"] + np.random.default_rng(0).normal(size=32)
    text = said(run_table(frame.assign(y=y), ["mean", "scratch-map"]))
    assert "no regressor predicts it" in text
    assert "a, b and c matter" in text


def test_a_model_of_all_rows_does_not_state_the_error_of_a_few(project):
    run = project.run("scratch-ard", datasets=[{"use": "diabetes", "params": {"n": 15}}], repeats=5)
    assert run.fit_best().card.measured.rmse == pytest.approx(55, abs=1.5)


def test_repeats_of_one_fixed_draw_are_no_more_evidence(project):
    block = {"use": "cosine-product", "params": {"reference": True}, "feature_verdicts": True}
    run = project.run("sklearn-ridge", datasets=[block], repeats=30)
    assert list(run.features["verdict"] == "matters") == [True, False, True]


@pytest.mark.filterwarnings("error::UserWarning")
def test_compare_states_the_runs_own_scores(project):
    run = run_table(line(60), ["scratch-ard", "sklearn-ridge"])
    changes = bench.compare(run, run, only="accuracy").changes.query("quantity in ('rmse', 'r2')")
    both = changes.merge(
        run.standings.rename(columns={"metric": "quantity"}), on=["regressor", "quantity"]
    )
    assert list(both["base"]) == pytest.approx(list(both["mean"]))
    assert len(both) == 4
