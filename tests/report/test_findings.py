import numpy as np
import pytest

from bench.report.findings import findings, next_command
from bench.report.overview import Overview
from bench.report.verdicts import direction


def said(run):
    return " ".join(findings(Overview(run)))


def failing(regressor, repeats, status="error"):
    def change(results):
        failed = (results["regressor"] == regressor) & results["repeat"].isin(repeats)
        results.loc[failed, ["status", "reason"]] = status, "no good"
        results.loc[failed, ["miss", "gain", "share", "fit_seconds"]] = np.nan
        return results

    return change


def test_a_clear_lead_is_real(made_up):
    run = made_up(regressors=("good", "poor", "worst"))
    mean = run.results.groupby("regressor")["miss"].mean()
    assert f"good predicts best, with miss {mean['good']:.3g} ±" in said(run)
    assert "The lead is real: poor is worse by" in said(run)


def test_a_lead_within_the_noise_is_not(made_up):
    noise = np.random.default_rng(1).uniform(1, 2, 10)
    sentences = said(made_up(change=lambda results: results.assign(miss=noise)))
    assert "may be chance: it cannot be told from" in sentences
    assert "is real" not in sentences


def test_one_repeat_settles_nothing(made_up):
    assert "A single repeat cannot show" in said(made_up(repeats=1))


def test_equal_scores_name_no_winner(made_up):
    sentences = said(made_up(change=lambda results: results.assign(miss=results["repeat"] + 1)))
    assert "good and poor tie" in sentences
    assert "predicts best" not in sentences


@pytest.mark.parametrize("datasets", ["a", "abcd"])
def test_a_lead_won_by_a_rivals_failure_is_not_called_real(made_up, datasets):
    sentences = said(made_up(datasets=tuple(datasets), change=failing("good", [0])))
    assert "is real" not in sentences
    assert "behind" in sentences
    assert "error)" in sentences


def test_the_only_one_to_finish_has_no_lead(made_up):
    sentences = said(made_up(change=failing("good", range(5), "skipped")))
    assert "only poor has a score" in sentences
    assert "lead" not in sentences


def test_a_metric_that_is_best_when_high(made_up):
    gain = {"best": "high", "ranked": True, "needs": ["y", "mean"]}
    run = made_up(
        metrics={"gain": gain}, change=lambda results: results.assign(gain=results["miss"])
    )
    assert "poor predicts best" in said(run)


def test_an_overall_winner_takes_enough_datasets(made_up):
    assert "too few to name an overall winner" in said(made_up(datasets=tuple("abcde")))
    sentences = said(made_up(datasets=tuple("abcdef")))
    assert "good leads on a, b, c and 3 more. Every lead is real." in sentences
    assert "clearly ahead of the rest" in sentences


def test_a_table_gets_its_columns_by_name_and_the_next_command(made_up):
    run = made_up(features=("area", "age", "luck"), decoys=5)
    assert "matter to good, by effect: area (0.80); age (0.20)." in said(run)
    assert "rises with area; it falls with age" in said(run)
    assert "Cannot be told from a decoy: luck." in said(run)
    assert " ".join(next_command(Overview(run))) == "python -m bench predict run0 NEW_TABLE"
    assert next_command(Overview(made_up())) == []
    assert "more repeats or decoys" in said(made_up(decoys=5, repeats=2))


def test_related_columns_are_one_group(made_up, summary):
    run = made_up(features=("area", "rooms", "luck"), decoys=5)
    related = run.relevance["feature"].isin(["area", "rooms"])
    run.relevance.loc[related, ["group", "group_effect"]] = "area + rooms", 0.9
    assert "area and rooms (0.90 as a group" in said(run)
    assert "(group of 2)" in summary(run)


def test_growth_and_crossovers(made_up):
    sentences = said(made_up(sizes=(50, 100, 200, 400, 800, 1600)))
    assert "good overtakes poor near N = 300 (200–400)" in sentences
    assert "the exponent of N runs from 1.0" in sentences
    assert "to 1.5" in sentences


X = np.linspace(0, 1, 15)


@pytest.mark.parametrize(
    ("y", "shape"),
    [
        (np.sqrt(X), "rises"),
        (-(X > 0.5).astype(float), "falls"),
        (np.sin(3 * X), "rises, then falls"),
        ((X - 0.5) ** 2, "falls, then rises"),
        (np.sin(13 * X), "no one direction"),
        (0 * X, "no one direction"),
        (X / 1000, "no one direction"),  # as for a feature that acts only through others
    ],
)
def test_direction(y, shape):
    assert direction({"x": X.tolist(), "y": y.tolist()}, expected_variance=0.01) == shape


def test_direction_of_a_category():
    assert direction({"x": ["north", "south"], "y": [1, 2]}) == "highest for south"
