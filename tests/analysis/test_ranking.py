import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bench.analysis.ranking import cliques, paired_differences, rank

LOW = {"score": {"best": "low", "ranked": True}}


def noisy(shape, levels, seed=0, spread=0.01):
    return np.array(levels)[:, None] + np.random.default_rng(seed).normal(0, spread, shape)


def by_regressor(table, column):
    return dict(zip(table["regressor"], table[column], strict=True))


def test_difference_is_a_paired_t_interval_shared_among_all_pairs(make_results):
    score = noisy((1, 3, 8), [1.0, 1.0, 2.0]) + np.arange(8)
    score[0, 1] += np.resize([0.2, -0.2], 8)
    table = paired_differences(make_results(score.shape, score=score), LOW)
    best = score[0].mean(axis=1).argmin()
    expected = stats.ttest_rel(score[0, 2], score[0, best]).confidence_interval(1 - 0.05 / 3)
    assert table["verdict"].tolist() == ["best", "cannot tell", "worse"]
    assert set(table["best"]) == {f"r{best}"}
    assert tuple(table.iloc[2][["low", "high"]]) == pytest.approx(tuple(expected))
    assert not table["lead_is_real"].any()


@pytest.mark.parametrize(("best", "winner"), [("low", "r0"), ("high", "r2"), (0.95, "r1")])
def test_the_best_value_is_the_metrics_own(make_results, best, winner):
    results = make_results((1, 3, 10), score=noisy((1, 3, 10), [0.5, 0.9, 1.3]))
    table = paired_differences(results, {"score": {"best": best, "ranked": True}})
    assert table["regressor"][0] == winner
    assert table["lead_is_real"].all()
    assert (table["difference"][1:] > 0).all()


@pytest.mark.parametrize(("regressors", "repeats"), [(2, 10), (5, 10), (20, 10), (5, 3)])
def test_equal_regressors_are_rarely_called_different(make_results, regressors, repeats):
    trials = 2000
    score = noisy((trials, regressors, repeats), np.ones(regressors))
    table = paired_differences(make_results(score.shape, score=score), LOW)
    alarms = table.loc[table["verdict"] == "worse", "dataset"].nunique()
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.05


def test_one_repeat_or_a_few_equal_differences_cannot_tell(make_results):
    def verdict(repeats):
        results = make_results((1, 2, repeats), score=[[0.1], [0.7]])
        return paired_differences(results, LOW)["verdict"][1]

    assert [verdict(1), verdict(3), verdict(6)] == ["cannot tell", "cannot tell", "worse"]


def test_rounding_errors_are_ties(make_results):
    score = noisy((12, 1, 10), [1.0]) * np.array([[1], [1 + 1e-13]])
    results = make_results(score.shape, score=score)
    assert "worse" not in set(paired_differences(results, LOW)["verdict"])
    assert rank(results, LOW)["mean_rank"].tolist() == [1.5, 1.5]


def test_a_diverging_rival_does_not_blur_the_others(make_results):
    results = make_results((1, 3, 5), score=noisy((1, 3, 5), [2.0, 1e30, 1.0]))
    assert paired_differences(results, LOW)["regressor"].tolist() == ["r2", "r0", "r1"]


@pytest.mark.parametrize("failure", [{"status": "skipped"}, {"score": np.inf}])
def test_dropping_the_hard_repeat_does_not_win(make_results, failure):
    results = make_results((1, 2, 4), score=[[1.0, 1.1, 1.2, 9.0], [0.9, 1.0, 1.0, 20.0]])
    results.loc[7, list(failure)] = list(failure.values())
    table = paired_differences(results, LOW)
    assert by_regressor(table, "verdict") == {"r0": "best", "r1": "worse"}
    assert by_regressor(table, "failed") == {"r0": 0, "r1": 1}


def test_an_unfinished_run_is_compared_on_the_repeats_in_common(make_results):
    results = make_results((1, 2, 3), score=[[1.0, 1.0, 9.0], [1.5, 1.6, 9.5]])[:-1]
    table = paired_differences(results, LOW)
    assert table["regressor"].tolist() == ["r0", "r1"]
    assert table["difference"][1] == pytest.approx(0.55)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sets(st.integers(0, 11), min_size=1))
def test_failing_never_improves_a_mean_rank(make_results, seed, dropped):
    rng = np.random.default_rng(seed)
    status = np.where(rng.random((4, 3, 3)) < 0.2, "error", "ok")
    status[:, 2, 0] = "ok"
    results = make_results(status.shape, score=rng.random(status.shape), status=status)
    before = by_regressor(rank(results, LOW), "mean_rank")["r0"]
    results.loc[results.index[results["regressor"] == "r0"][list(dropped)], "status"] = "timeout"
    assert by_regressor(rank(results, LOW), "mean_rank")["r0"] >= before


def test_a_metric_that_does_not_apply_is_no_failure(make_results):
    results = make_results((3, 3, 2), score=[[1.0], [2.0], [np.nan]])
    results.loc[(results["dataset"] == "d0") & (results["regressor"] != "r1"), "status"] = "error"
    assert by_regressor(rank(results, LOW), "mean_rank") == pytest.approx(
        {"r0": 4 / 3, "r1": 5 / 3}
    )
    assert "r2" not in set(paired_differences(results, LOW)["regressor"])


def test_a_regressor_that_always_fails_comes_last(make_results):
    results = make_results((2, 2, 2), score=[[np.nan], [1.0]], status=[["crashed"], ["ok"]])
    assert by_regressor(rank(results, LOW), "mean_rank") == {"r1": 1.0, "r0": 2.0}


def test_variants_of_one_dataset_count_once(make_results):
    score = np.array([[1.0, 2.0]] * 20 + [[2.0, 1.0]] * 2)[:, :, None]
    family = np.array(["a"] * 20 + ["b", "c"])[:, None, None]
    table = rank(make_results(score.shape, score=score, family=family), LOW)
    assert by_regressor(table, "mean_rank") == pytest.approx({"r1": 4 / 3, "r0": 5 / 3})
    assert table["tied_with_best"].all()
    assert set(table["verdict"]) == {"cannot tell"}
    assert "need 6 distinct datasets, and the run has 3" in table["note"][0]


def test_the_datasets_said_to_be_needed_are_enough(make_results):
    table = rank(make_results((6, 2, 1), score=[[1.0], [2.0]]), LOW)
    assert table["verdict"].tolist() == ["best", "worse"]


def test_cliques_join_those_that_cannot_be_told_apart(make_results):
    score = noisy((30, 5, 1), [0, 0, 5, 5, 9], spread=0.1)
    bars = cliques(make_results(score.shape, score=score), LOW)
    assert [set(bar) for bar in bars["regressors"]] == [{"r0", "r1"}, {"r2", "r3"}]
    assert (bars["low"] + bars["high"]).tolist() == pytest.approx([3, 7])
    assert cliques(make_results((2, 5, 1), score=score[:2]), LOW)["regressors"].map(len)[0] == 5


@pytest.mark.parametrize("analysis", [paired_differences, rank, cliques])
def test_nothing_to_rank(make_results, analysis):
    results = make_results((2, 2, 2), score=1.0)
    assert analysis(results[:0], LOW)["metric"].empty
    assert analysis(results.assign(status="error"), LOW).empty
    assert analysis(results, {"score": {"best": "low", "ranked": False}}).empty


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0.0, 1.0, np.inf, -np.inf, np.nan]), min_size=12, max_size=12))
def test_any_values_give_one_leader_and_ranks_about_the_middle(make_results, values):
    results = make_results((2, 3, 2), score=np.reshape(values, (2, 3, 2)))
    for _, rows in paired_differences(results, LOW).groupby("dataset"):
        assert (rows["verdict"] == "best").sum() == 1
        assert rows["rank"].mean() == (len(rows) + 1) / 2
    assert rank(results, LOW)["mean_rank"].between(1, 3).all()


def test_a_single_regressor_has_no_lead(make_results):
    results = make_results((2, 1, 3), score=1.0)
    assert not paired_differences(results, LOW)["lead_is_real"].any()
    assert rank(results, LOW)[["mean_rank", "tied_with_best"]].to_numpy().tolist() == [[1.0, True]]


def test_a_regressor_absent_from_nine_datasets_removes_none_and_gains_nothing(make_results):
    score = np.array([[3.0, 2.0, 1.0]] + [[1.0, 2.0, 0.0]] * 9)[:, :, None]
    results = make_results(score.shape, score=score).query("dataset == 'd0' or regressor != 'r2'")
    table = rank(results, LOW)
    assert by_regressor(table, "datasets") == {"r0": 10, "r1": 10, "r2": 1}
    assert by_regressor(table, "mean_rank") == pytest.approx({"r0": 1.2, "r1": 2.0, "r2": 2.8})
    assert by_regressor(table, "verdict")["r2"] == "worse"
    assert "forfeits 9 of 10 datasets" in by_regressor(table, "note")["r2"]


def test_a_variant_for_a_few_regressors_does_not_lift_them(make_results):
    results = make_results((2, 4, 1), score=[[1.0], [2.0], [3.0], [4.0]], family="one")
    results = results.query("dataset == 'd0' or regressor in ('r2', 'r3')")
    assert rank(results, LOW)["mean_rank"].tolist() == [1, 2, 3, 4]


def test_a_dataset_for_only_some_regressors_does_not_move_the_ranks(make_results):
    results = make_results((2, 3, 4), score=noisy((2, 3, 4), [1.0, 2.0, 3.0]))
    results = results.query("dataset == 'd0' or regressor != 'r2'")
    assert by_regressor(rank(results, LOW), "mean_rank") == {"r0": 1, "r1": 2, "r2": 3}
