import numpy as np
import pytest
from scipy import stats

from bench.analysis.signal import signal

ROWS, TESTED, REPEATS = 150, 30, 10


def tried_on_tables(make_results, weight, tables=300, regressors=4):
    """Lines through one column each, of which y depends on the first; on splits of each table."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(tables, regressors, 1, ROWS))
    y = weight * x[:, :1] + rng.normal(size=(tables, 1, 1, ROWS))
    test = rng.permuted(np.tile(np.arange(ROWS) < TESTED, (tables, 1, REPEATS, 1)), axis=-1)
    x, y = np.broadcast_arrays(x, y, test)[:2]
    x, y = (v - v.mean(axis=-1, where=~test, keepdims=True) for v in (x, y))
    slope = (x * y).sum(-1, where=~test, keepdims=True) / (x * x).sum(
        -1, where=~test, keepdims=True
    )
    results = make_results(
        (tables, regressors, REPEATS),
        squared_error=((y - slope * x) ** 2).mean(axis=-1, where=test),
        baseline_error=(y**2).mean(axis=-1, where=test),
        n_test=TESTED,
        overlap=TESTED / (ROWS - TESTED),
    )
    return signal(results)


def test_a_plain_signal_is_found_and_its_skill_is_covered(make_results):
    rows = tried_on_tables(make_results, 0.7).query("regressor == 'r0'")
    assert (rows["verdict"] == "yes").mean() >= 0.8
    truth = 0.49 / 1.49
    assert ((rows["low"] < truth) & (truth < rows["high"])).mean() >= 0.92


def test_the_luckiest_of_many_rarely_finds_a_signal_in_noise(make_results):
    rows = tried_on_tables(make_results, 0.0, tables=60, regressors=40)
    assert rows.query("verdict == 'yes'")["dataset"].nunique() <= 3


def test_with_a_steady_baseline_the_interval_is_students(make_results):
    squared = np.random.default_rng(1).uniform(0.8, 1.2, 8)
    row = signal(make_results((1, 1, 8), squared_error=squared, baseline_error=4.0)).iloc[0]
    expected = stats.ttest_1samp(1 - squared / 4, 0).confidence_interval()
    assert row[["low", "high", "baseline_rmse"]].tolist() == pytest.approx([*expected, 2.0])


def test_an_older_run_is_measured_against_its_regressor_mean_or_by_r2(make_results):
    rmse, labels = [[2.0, 4.0], [1.0, 1.0]], [["mean"], ["line"]]
    rows = signal(make_results((1, 2, 2), rmse=rmse, regressor=labels, explained=-5.0))
    assert rows["skill"].tolist() == pytest.approx([0, 0.9])
    rows = signal(make_results((1, 1, 2), rmse=1.0, explained=[0.5, 0.7]))
    assert rows["skill"].tolist() == pytest.approx([0.6])


def test_one_repeat_a_constant_target_and_an_infinite_error(make_results):
    def verdicts(squared, baseline):
        results = make_results((1, 1, len(squared)), squared_error=squared, baseline_error=baseline)
        return signal(results)["verdict"].tolist()

    assert verdicts([0.1], 1.0) == ["cannot tell"]
    assert verdicts([0.0, 0.0], 0.0) == []
    assert verdicts([0.1, 0.1, np.inf], 1.0) == ["no"]
    assert verdicts([], 1.0) == []


@pytest.mark.parametrize(("latest", "verdict"), [(0.95, "no"), (3.0, "yes"), (9.0, "yes")])
def test_following_a_drifting_targets_latest_level_is_no_signal(make_results, latest, verdict):
    errors = {"squared_error": 1.0, "baseline_error": 4.0, "latest_error": latest}
    assert list(signal(make_results((1, 1, 10), n_test=8, **errors))["verdict"]) == [verdict]
