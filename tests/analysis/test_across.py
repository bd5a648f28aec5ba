"""The statistics across datasets, against SciPy's, and with an entrant that does not finish."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.analysis.league import leagues
from bench.analysis.rank_tests import holm, signed_ranks, wilcoxon_p
from bench.analysis.ranking import cliques, rank
from bench.analysis.relative import relative_errors
from bench.analysis.standings import standings

ERROR = {"score": {"best": "low", "ranked": True, "bounds": (0, None)}}
DENSITY = {"score": {"best": "low", "ranked": True, "bounds": (None, None), "margin": 0.02}}


def errors(datasets, levels, repeats=1, seed=0):
    """Each dataset has units of its own."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(levels, 0.2, (datasets, len(levels))) + rng.uniform(-8, 8, (datasets, 1))
    return np.exp(logs[..., None] + rng.normal(0, 0.01, (datasets, len(levels), repeats)))


def league_of(results, metrics=ERROR):
    (league,) = leagues(results, standings(results, metrics), metrics).values()
    return league


def holm_by_hand(p):
    rising = sorted(p, key=p.get)
    scaled = [p[pair] * (len(p) - k) for k, pair in enumerate(rising)]
    return {pair: min(max(scaled[: k + 1]), 1) for k, pair in enumerate(rising)}


@pytest.mark.parametrize("datasets", [12, 42, 80])
@pytest.mark.parametrize(("metrics", "scale"), [(ERROR, np.log), (DENSITY, np.array)])
def test_ranks_friedman_and_wilcoxon_agree_with_scipy(make_results, datasets, metrics, scale):
    score = errors(datasets, [0, 0.05, 0.2, 0.6], repeats=2)
    results, means = make_results(score.shape, score=score), score.mean(axis=2)
    table = rank(results, metrics).set_index("regressor").sort_index()
    np.testing.assert_allclose(table["mean_rank"], stats.rankdata(means, axis=1).mean(axis=0))
    np.testing.assert_allclose(table["friedman_p"], stats.friedmanchisquare(*means.T).pvalue)

    sides = {f"r{k}": scale(own) for k, own in enumerate(means.T)}
    league = league_of(results, metrics)
    pairs = itertools.combinations(league.regressors, 2)
    expected = holm_by_hand({(a, b): stats.wilcoxon(sides[a], sides[b]).pvalue for a, b in pairs})
    assert {pair: test.p for pair, test in league.pair_tests.items()} == pytest.approx(expected)
    assert table.loc["r3", "p"] == pytest.approx(expected[league.regressors[0], "r3"])
    assert table.loc["r3", "verdict"] == "worse"


def test_friedman_allows_for_ties(make_results):
    score = np.random.default_rng(0).integers(1, 4, (15, 4, 1))
    found = league_of(make_results(score.shape, score=score)).friedman
    assert (found.statistic, found.p) == pytest.approx(stats.friedmanchisquare(*score[..., 0].T))
    assert league_of(make_results(score.shape, score=1.0)).friedman.p == 1


@pytest.mark.parametrize("seed", range(5))
def test_wilcoxon_with_ties_and_zeros(seed):
    rng = np.random.default_rng(seed)
    few, many = rng.integers(-2, 5, 12), rng.integers(-3, 5, 90)
    ranks = stats.rankdata(np.abs(few[few != 0]))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    exact = np.mean(np.abs(sums) >= abs(np.sign(few[few != 0]) @ ranks))
    assert wilcoxon_p(signed_ranks(few[None])[0]) == pytest.approx(exact)
    approximate = stats.wilcoxon(many, method="approx").pvalue
    assert wilcoxon_p(signed_ranks(many[None])[0]) == pytest.approx(approximate)
    assert wilcoxon_p(np.zeros(9)) == 1


def test_holm_counts_the_tests_that_were_not_made():
    p = np.array([0.04, 0.01, 0.011])
    assert holm(p, 3) == pytest.approx([0.04, 0.03, 0.03])
    assert holm(p, 5) == pytest.approx([0.12, 0.05, 0.05])


def test_r2_is_tested_as_the_error_that_it_stands_for(make_results):
    score = errors(12, [0, 0.1, 0.3])
    results = make_results(
        score.shape, score=score, r2=0.0, squared_error=score**2, baseline_error=1e4
    )
    table = rank(results, ERROR | {"r2": {"best": "high", "ranked": True}})
    p = table.pivot(index="regressor", columns="metric", values="p")
    np.testing.assert_allclose(p["r2"], p["score"])


def test_equal_regressors_rarely_differ(make_results):
    trials = {f"trial {seed}": errors(14, [0] * 4, seed=seed) for seed in range(150)}
    results, metrics = make_results((14, 4, 1), **trials), dict.fromkeys(trials, ERROR["score"])
    found = leagues(results, standings(results, metrics), metrics).values()
    alarms = sum(any(test.differs for test in each.pair_tests.values()) for each in found)
    assert stats.binomtest(alarms, len(trials), 0.05, alternative="greater").pvalue > 0.05


def test_a_leader_by_narrow_wins_does_not_make_its_better_worse(make_results):
    gaps = np.append(np.linspace(0.001, 0.002, 41), -np.linspace(1, 2, 39))
    score = np.exp(np.column_stack([np.zeros(80), gaps]))[..., None]
    _, second = rank(make_results(score.shape, score=score), ERROR).itertuples()
    assert (second.regressor, second.tied_with_best) == ("r1", True)
    assert second.p < 0.05
    assert "ahead of the leader" in second.note


def test_wins_ties_and_losses_are_the_standings_of_each_pair(make_results):
    score = errors(20, [0, 0, 0.1, -0.1], repeats=6)
    score *= np.random.default_rng(1).lognormal(0, 0.1, score.shape)
    results = make_results(score.shape, score=score, overlap=0.25)
    table = rank(results, ERROR, "r1").set_index("regressor")[["wins", "ties", "losses"]]
    assert table.loc["r1"].tolist() == [0, 20, 0]
    for label in ("r0", "r2", "r3"):
        pair = standings(results[results["regressor"].isin([label, "r1"])], ERROR)
        worse = pair["regressor"][pair["verdict"] == "worse"]
        wins, losses = (worse == "r1").sum(), (worse == label).sum()
        assert table.loc[label].tolist() == [wins, 20 - wins - losses, losses]
    assert (table.drop("r1").sum() > 5).all()


def test_no_tally_without_a_baseline_that_has_the_metric(make_results):
    results = make_results((3, 3, 2), score=[[1.0], [2.0], [np.nan]])
    for baseline in (None, "r2"):
        assert rank(results, ERROR, baseline)[["wins", "ties", "losses"]].isna().all(axis=None)


def test_relative_error_and_its_interval_agree_with_scipy(make_results):
    score, seconds = errors(30, [0, 0.2, 0.5], repeats=2), errors(30, [3, 2, 1], seed=1)
    results = make_results(score.shape, score=score, fit_seconds=seconds)
    table = relative_errors(results, league_of(results)).set_index("regressor").sort_index()
    means = score.mean(axis=2)
    ratios = means / means.min(axis=1, keepdims=True)
    np.testing.assert_allclose(table["ratio"], stats.gmean(ratios))
    np.testing.assert_allclose(table["seconds"], stats.gmean(seconds[..., 0]))
    level = 1 - 2 * stats.norm.sf(np.sqrt(30 / 29) * stats.t.ppf(0.975, 29))
    ends = stats.bootstrap(
        [ratios], stats.gmean, confidence_level=level, method="percentile", random_state=0
    ).confidence_interval
    np.testing.assert_allclose(table[["low", "high"]].T, ends, rtol=0.01)


def test_a_dataset_that_is_fitted_exactly_has_no_ratios(make_results):
    results = make_results((2, 2, 1), score=[[[0.0], [1.0]], [[1.0], [3.0]]])
    table = relative_errors(results, league_of(results))
    assert table["ratio"].tolist() == pytest.approx([1, 3])
    assert table["low"].isna().all()


WAYS_OUT = {
    "declines": lambda r, out: r.assign(status=r["status"].mask(out, "skipped")),
    "crashes once": lambda r, out: r.assign(
        status=r["status"].mask(out & (r["repeat"] == 0), "crashed")
    ),
    "withholds": lambda r, out: r.assign(score=r["score"].mask(out)),
    "diverges": lambda r, out: r.assign(score=r["score"].mask(out, np.inf)),
    "is not entered": lambda r, out: r[~out],
}


@pytest.mark.parametrize("way", WAYS_OUT)
@pytest.mark.parametrize("levels", [[0.1, 0], [0.1, 0, 0.2, 0.3]], ids=["two", "four"])
def test_avoiding_its_worst_tables_gains_nothing_and_costs_the_others_none(
    make_results, way, levels
):
    """r0 is far the worst on six tables. To leave those must be just like coming last on them."""
    score = errors(16, levels, repeats=6)
    score[:6, 0] = 1e6 * score[:6, 1:].max(axis=1) * np.arange(1, 7)[:, None]
    whole = make_results(score.shape, score=score, fit_seconds=1.0)
    out = (whole["regressor"] == "r0") & whole["dataset"].isin([f"d{k}" for k in range(6)])
    partial = WAYS_OUT[way](whole, out)

    for baseline in ("r0", "r1"):
        before, after = (rank(r, ERROR, baseline).set_index("regressor") for r in (whole, partial))
        same = ["mean_rank", "friedman_p", "verdict", "wins", "ties", "losses"]
        pd.testing.assert_frame_equal(after[same], before[same])
    np.testing.assert_allclose(after["p"], before["p"], rtol=0.1)  # forfeits are tied ranks
    assert set(after["datasets"].drop("r0")) == {16}
    assert cliques(partial, ERROR).equals(cliques(whole, ERROR))

    before, after = (
        relative_errors(r, league_of(r)).set_index("regressor") for r in (whole, partial)
    )
    assert after.loc["r0"].isna().all()
    pd.testing.assert_frame_equal(after.drop("r0"), before.drop("r0"))
