import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.analysis.intervals import summarize
from bench.analysis.ranking import paired_differences, rank
from bench.analysis.standings import deciding_metric, recommended, standings

PLAIN = {"ranked": True, "needs": ["y", "mean"]}
RMSE = {"rmse": PLAIN | {"best": "low", "bounds": [0, None]}}
R2 = {"r2": PLAIN | {"best": "high", "bounds": [None, 1]}}
F1 = {"f1": {"best": "high", "ranked": True, "needs": ["selected", "truth"], "bounds": [0, 1]}}
NLPD = {"nlpd": PLAIN | {"best": "low", "bounds": [None, None], "margin": 0.02}}


def errors(levels, repeats=10, spread=0.002, seed=0, datasets=1):
    """Errors that share each draw's difficulty, as datasets × regressors × repeats."""
    rng = np.random.default_rng(seed)
    difficulty = rng.lognormal(0, 0.3, (datasets, 1, repeats))
    own = rng.lognormal(0, spread, (datasets, len(levels), repeats))
    return np.array(levels)[:, None] * difficulty * own


@pytest.fixture
def table(make_results):
    def make(metrics, values, **columns):
        values = np.array(values, ndmin=3)
        results = make_results(values.shape, **{next(iter(metrics)): values}, **columns)
        return standings(results, metrics)

    return make


def test_four_tied_leaders_all_beat_the_rest(table):
    rmse = errors([1.0, 1.002, 1.004, 1.01, 2.1, 4.0])
    rmse[0, 3] *= np.resize([0.9, 1.1], 10) * 1.02
    rows = table(RMSE, rmse)
    assert rows["verdict"].tolist() == ["best", *["as good"] * 2, "cannot tell", *["worse"] * 2]
    assert rows["mean"].tolist() == pytest.approx(rmse[0].mean(axis=1))


def test_the_ratio_is_a_paired_t_interval_of_logarithms(table):
    rmse = errors([1.0, 1.5], spread=0.1)
    row = table(RMSE, rmse).iloc[1]
    logs = np.log(rmse[0, 1] / rmse[0, 0])
    expected = np.exp([logs.mean(), *stats.ttest_1samp(logs, 0).confidence_interval()])
    assert row[["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("declared", [True, False], ids=["declared", "older run"])
@pytest.mark.parametrize(
    "factors",
    [[4, 4, 300, 4, 4, 4, 400, 4, 4, 4], [30, 500, 8, 100, 2000, 60]],
    ids=["one mistyped value", "widely scattered"],
)
def test_a_steady_loser_by_a_large_factor_is_worse(table, factors, declared):
    rmse = errors([1.0, 3.0, 1.0], len(factors), spread=0.05)
    rmse[0, 2] *= factors
    metrics = RMSE if declared else {"rmse": PLAIN | {"best": "low"}}
    rows = table(metrics, rmse, overlap=0.25)
    assert rows["verdict"].tolist() == ["best", "worse", "worse"]
    assert (rows["ratio_low"][1:] > 1).all()
    assert (rows["low"] >= 0).all()


def test_steady_scores_of_few_values_differ_and_intervals_stay_in_bounds(table):
    f1 = [[1.0] * 6] * 6 + [[1.0] * 5 + [0.5], [0.33] * 6]
    rows = table(F1, f1)
    assert rows["verdict"].tolist() == ["best", *["as good"] * 5, "cannot tell", "worse"]
    assert rows["high"].max() == 1
    assert rows["ratio"].isna().all()


def test_hopeless_entrants_do_not_blur_the_good_ones(table):
    rmse = errors([1.0, 1.05] + [5.0] * 20, spread=0.03, seed=1)
    alone, crowded = table(RMSE, rmse[:, :2]).iloc[1], table(RMSE, rmse).iloc[1]
    assert alone["verdict"] == crowded["verdict"] == "worse"
    assert alone["ratio_low"] == pytest.approx(crowded["ratio_low"])


def test_a_declared_margin_holds_at_any_level(table):
    for level in (-5, 0, 5):
        nlpd = level + np.log(errors([1.0, 1.01, 1.05]))
        assert table(NLPD, nlpd)["verdict"].tolist() == ["best", "as good", "worse"]


def test_errors_of_zero_are_compared_as_differences(table):
    rows = table(RMSE, [[0.0] * 6, [0.0] * 6, [1, 2, 1, 2, 1, 2]])
    assert rows["verdict"].tolist() == ["best", "as good", "worse"]


def test_one_repeat_cannot_tell(table):
    assert table(RMSE, [[1.0], [1.0], [9.0]])["verdict"][1:].tolist() == ["cannot tell"] * 2


def test_an_unranked_metric_has_means_but_no_verdict(table):
    metrics = {"cover": {"best": 0.95, "ranked": False, "needs": [], "bounds": [0, 1]}}
    rows = table(metrics, [[0.5, 0.6], [0.9, 1.0]])
    assert rows[["regressor", "verdict", "high"]].iloc[0].tolist() == ["r1", "", 1.0]
    assert rows["rank"].isna().all()


def test_costs_get_verdicts_on_each_hardware(table):
    seconds = errors([1.0, 2.0], 12) * np.array([[1] * 6 + [9] * 6, [1] * 12])
    hardware, megabytes = ["a"] * 6 + ["b"] * 6, [[0.0], [0.4]]
    rows = table(RMSE, np.ones((2, 12)), fit_seconds=seconds, hardware=hardware, peak_mb=megabytes)
    times = rows.query("metric == 'fit_seconds'")
    assert times[["hardware", "regressor", "verdict"]].to_numpy().tolist() == [
        ["a", "r0", "best"],
        ["a", "r1", "worse"],
        ["b", "r1", "best"],
        ["b", "r0", "worse"],
    ]
    assert set(rows.query("metric == 'peak_mb'")["verdict"]) == {"best", "as good"}


def test_r2_is_pooled_against_the_training_mean(make_results):
    baseline, rows = np.array([0.01, 4.0, 6.0]), np.array([10, 10, 20])
    squared = np.array([[0.5, 0.5, 0.6], [0.6, 0.8, 0.9]])
    columns = {"squared_error": squared, "baseline_error": baseline, "n_test": rows}
    results = make_results((1, 2, 3), r2=1 - squared / baseline, **columns)
    expected = 1 - squared @ rows / (baseline @ rows)
    assert standings(results, R2)["mean"].tolist() == pytest.approx(expected)
    assert summarize(results, ["r2"])["mean"].tolist() == pytest.approx(expected)


def test_r2_near_one_is_not_as_good_at_twice_the_error(table):
    assert table(R2, 1 - errors([0.03, 0.06]) ** 2)["verdict"][1] == "worse"


@pytest.mark.parametrize(("skill", "verdict"), [(0.03, "worse"), (0.0001, "as good")])
def test_guessing_the_mean_is_worse_exactly_where_there_is_a_signal(table, skill, verdict):
    squared = errors([1 - skill, 1.0], spread=0.0)
    columns = {"squared_error": squared, "baseline_error": squared[:, 1:], "n_test": 1000}
    rows = table(RMSE, np.sqrt(squared), fit_seconds=[[10], [1]], **columns)
    assert rows["verdict"][1] == verdict
    assert recommended(rows, RMSE)["regressor"][0] == "r0"  # however quick guessing is


def test_batches_of_any_size_give_one_table(make_results, monkeypatch):
    rmse = errors([1.0, 1.01, 1.2], spread=0.05, datasets=3)
    results = make_results(rmse.shape, rmse=rmse, f1=1 / (1 + rmse), fit_seconds=rmse[::-1])
    together = standings(results, RMSE | F1)
    monkeypatch.setattr("bench.analysis.scores.BATCH", 1)
    pd.testing.assert_frame_equal(standings(results, RMSE | F1), together)


def test_every_table_has_the_same_order_and_verdicts(make_results):
    rmse = errors([1.0, 1.0, 1.01, 1.2], spread=0.2, datasets=40)
    status = np.where(np.random.default_rng(1).random(rmse.shape) < 0.02, "error", "ok")
    results = make_results(rmse.shape, rmse=rmse, status=status)
    rows, columns = standings(results, RMSE), ["dataset", "regressor", "rank", "mean", "verdict"]
    assert rows[columns].equals(paired_differences(results, RMSE)[columns])
    ranks = rank(results, RMSE).set_index("regressor")["mean_rank"].to_dict()
    assert ranks == pytest.approx(rows.groupby("regressor")["rank"].mean().to_dict())


@pytest.mark.parametrize("spread", [0.02, 2.0])
@pytest.mark.parametrize(
    ("equals", "losers", "repeats"), [(2, 0, 5), (3, 0, 10), (8, 0, 6), (4, 4, 6)]
)
def test_equals_are_rarely_worse(table, equals, losers, repeats, spread):
    trials = 1500
    rows = table(RMSE, errors([1.0] * equals + [1e6] * losers, repeats, spread, 2, trials))
    wronged = rows[(rows["verdict"] == "worse") & (rows["regressor"] < f"r{equals}")]
    alarms = wronged["dataset"].nunique()
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.05


def test_a_real_gap_is_found_and_rarely_called_as_good(table):
    rows = table(RMSE, errors([1.0, 1.021, 1.15], spread=0.05, datasets=500))
    verdicts = rows.groupby("regressor")["verdict"].value_counts(normalize=True)
    assert verdicts["r2", "worse"] >= 0.95
    assert verdicts.get(("r1", "as good"), 0) <= 0.05


@pytest.mark.parametrize(
    ("levels", "seconds", "chosen", "times_cheaper"),
    [
        ([1.0, 1.01], [10, 1], "r1", 10),
        ([1.0, 1.01], [10, 5], "r0", np.nan),
        ([1.0, 1.05], [10, 1], "r0", np.nan),
        ([1.0, 1.005, 1.01, 1.015], [10, 9, 2, 1], "r2", 5),
    ],
)
def test_only_a_close_and_much_cheaper_one_displaces_the_most_accurate(
    table, levels, seconds, chosen, times_cheaper
):
    seconds = np.array(seconds)[:, None]
    rows = table(RMSE, errors(levels), fit_seconds=seconds, predict_seconds=seconds / 10)
    [row] = recommended(rows, RMSE).itertuples()
    assert (row.regressor, row.most_accurate) == (chosen, "r0")
    assert row.times_cheaper == pytest.approx(times_cheaper, nan_ok=True)


def test_a_cheap_one_that_failed_more_often_is_not_recommended(table):
    status = [["ok"] * 10, ["ok"] * 9 + ["error"]]
    rows = table(RMSE, errors([1.0, 1.0]), fit_seconds=[[10], [1]], status=status)
    assert recommended(rows, RMSE)["regressor"].tolist() == ["r0"]


def test_a_sweep_is_decided_at_its_largest_n_and_then_m(table):
    n, m = (np.array(sizes)[:, None, None] for sizes in ([400, 400, 100], [20, 5, 90]))
    point = np.array(["a", "b", "c"])[:, None, None]
    rmse = [[[2.0], [1.0]], [[1.0], [2.0]], [[1.0], [2.0]]]
    rows = recommended(table(RMSE, rmse, dataset="d", point=point, n=n, m=m), RMSE)
    assert rows[["dataset", "point", "regressor"]].to_numpy().tolist() == [["d", "a", "r1"]]


def test_nothing_is_recommended_without_a_score_of_predictions(table):
    assert deciding_metric(F1 | RMSE) == "rmse"
    assert deciding_metric(F1) is None
    assert recommended(table(F1, [[1.0], [0.5]]), F1)["regressor"].empty
    assert recommended(table(RMSE, [[1.0], [2.0]], status="error"), RMSE).empty
