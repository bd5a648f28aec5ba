import json

import numpy as np
import pytest

from bench.report.findings import findings, write_findings
from bench.report.view import View
from bench.results.frames import write_frame

FAMILIES = {"line": "linear", "ridge": "linear", "kernel": "GP", "sparse": "GP"}


def failing(regressor, repeats, status="error"):
    def change(results):
        failed = (results["regressor"] == regressor) & results["repeat"].isin(repeats)
        results.loc[failed, ["status", "reason"]] = status, "no good"
        results.loc[failed, ["miss", "gain", "share", "fit_seconds"]] = np.nan
        return results

    return change


def scoring(miss, noise=0.002, **seconds):
    """`miss` is a function of a row of the results."""

    def change(results):
        scatter = 1 + noise * np.random.default_rng(1).standard_normal(len(results))
        fit = results["regressor"].map(seconds).fillna(results["fit_seconds"])
        return results.assign(miss=results.apply(miss, axis=1) * scatter, fit_seconds=fit)

    return change


def test_the_file_names_the_choice_for_each_dataset(made_up):
    change = scoring(lambda row: 1 + ((row.dataset == "a") == (row.regressor == "poor")))
    run = made_up(datasets=("a", "b"), change=change)
    write_findings(run)
    content = json.loads((run.folder / "findings.json").read_bytes())
    assert content["recommended"] == {"a": "good", "b": "poor"}
    assert content["leaders"] == {"a": ["good"], "b": ["poor"]}
    assert "Shown to lead by miss: good on a; poor on b." in content["sentences"]


def test_tiers_show_that_several_beat_the_rest(made_up, said):
    miss = {"a": 1, "twin": 1.01, "far": 2, "farther": 3}
    text = said(made_up(regressors=list(miss), change=scoring(lambda row: miss[row.regressor])))
    assert "a (1.00) is best; twin (1.01) is as good; far (2.00) and farther (3.00) are" in text


def test_a_lead_within_the_noise_is_not_called_one(made_up, said):
    text = said(made_up(change=scoring(lambda row: 1.0, noise=0.2)))
    assert "is not shown to be ahead" in text
    assert "cannot be told from it" in text
    assert "worse" not in text


def test_a_much_cheaper_equal_is_recommended_with_the_reason(made_up, said):
    change = scoring(lambda row: 1 + 0.005 * (row.regressor == "poor"), good=1.0, poor=0.1)
    text = said(made_up(change=change))
    assert "Use poor: it is within 2% of the most accurate, good, and 10 times as quick." in text


def test_one_repeat_settles_nothing(made_up, said):
    text = said(made_up(repeats=1))
    assert "A single repeat cannot show" in text
    assert "worse" not in text


def test_equal_scores_name_no_winner(made_up, said):
    text = said(made_up(change=scoring(lambda row: row["repeat"] + 1, noise=0)))
    assert "none is more accurate" in text


def test_a_lead_won_by_a_rivals_failure_is_told_as_such(made_up, said):
    text = said(made_up(change=failing("good", [0]), families={"good": "A", "poor": "B"}))
    assert "most accurate of those that failed least often" in text
    assert "good has no result in 1 cell on data: error: no good" in text
    assert "beats" not in text


def test_the_only_one_to_finish_has_no_lead(made_up, said):
    assert "Use poor: it alone has a score" in said(made_up(change=failing("good", range(5))))


def test_a_metric_that_is_best_when_high(made_up, said):
    gain = {"best": "high", "ranked": True, "needs": ["y", "mean"]}
    run = made_up(metrics={"gain": gain}, change=lambda r: r.assign(gain=r["miss"]))
    assert said(run).startswith("Use poor")


def test_an_overall_winner_takes_enough_datasets(made_up, said):
    assert "it takes 6 to show a lead" in said(made_up(datasets=tuple("abcde")))
    text = said(made_up(datasets=tuple("abcdefgh")))
    assert text.startswith("Across 8 distinct datasets, good has the best mean rank")
    assert "Worse than the best: poor on 8 of 8 datasets." in text
    assert "clearly ahead of the rest" in text


def test_families_win_where_all_their_rivals_lose(made_up, said):
    def miss(row):
        if row.dataset == "curved":
            return 1.0 if FAMILIES[row.regressor] == "GP" else 2.0
        return 2.0 if row.regressor == "sparse" else 1.0  # one poor member does not sink a family

    change = scoring(miss, line=0.001, ridge=0.002, kernel=0.02, sparse=0.05)
    text = said(made_up(**contest(), datasets=("curved", "flat"), change=change))
    assert text.startswith(
        "Use a GP. GP is more accurate than linear on curved. "
        "No family is shown to be ahead on flat, but linear is much quicker to fit."
    )
    assert "GP beats linear on curved (0.999 against 2.00)" in text
    assert "The quickest GP takes 20 times as long to fit as the quickest linear" in text


def contest():
    return {"regressors": list(FAMILIES), "families": FAMILIES}


def test_the_size_at_which_the_winner_changes(made_up, said):
    change = scoring(lambda row: 1.0 if FAMILIES[row.regressor] == "linear" else 40 / row.n)
    text = said(made_up(**contest(), sizes=(10, 20, 40, 80), change=change))
    assert "changes with n: linear at n = 10 to 20; undecided at n = 40; GP at n = 80." in text


def test_a_lead_that_only_appears_is_no_change_of_winner(made_up, said):
    change = scoring(lambda row: 1.0 if FAMILIES[row.regressor] == "linear" else 40 / row.n)
    text = said(made_up(**contest(), sizes=(40, 80, 160), change=change))
    assert "GP is shown to win only at n = 80 to 160." in text
    assert "changes" not in text


def test_a_table_is_told_in_its_own_units_and_names(made_up, said, summary):
    run = made_up(features=("area", "age", "luck"), decoys=5, change=scoring(lambda r: 2, noise=0))
    text = said(run)
    assert "predictions of price are typically off by 2.00" in text
    assert "against 4.00 for guessing the average" in text
    assert "explains 75% of the variance of price" in text
    assert "area (80%) and age (20%)" in text
    assert "price rises with area; it falls with age" in text
    assert "Not shown to matter: luck." in text
    assert "python -m bench predict run0 NEW_TABLE" in summary(run)
    assert "bench predict" not in summary(made_up())


def test_a_table_without_signal_gets_no_advice_and_no_columns(made_up, said, summary):
    run = made_up(decoys=5, change=scoring(lambda row: 4.0, noise=0.03))
    assert said(run).startswith("No regressor is shown to predict price better than guessing")
    assert "No column can be said to matter" in said(run)
    assert "bench predict" not in summary(run)


def test_a_column_that_only_belongs_to_a_group_is_not_said_to_matter(made_up, said):
    run = made_up(features=("area", "age", "rooms"), decoys=5)
    related = run.relevance["feature"].isin(["area", "rooms"])
    columns = ["group", "group_effect", "group_gain", "group_gain_variance", "group_gain_claimed"]
    run.relevance.loc[related, columns] = "area + rooms", 0.9, 90, 1, 90
    write_frame(run.folder / "relevance.csv", run.relevance)
    assert "Not shown to matter alone: rooms, in a group with area." in said(run)


def test_growth_and_crossovers(made_up, said):
    text = said(made_up(sizes=(50, 100, 200, 400, 800, 1600)))
    assert "good overtakes poor near N = 300" in text
    assert "time grows as N^1.0" in text
    assert "(good) to N^1.5" in text


def test_a_quoted_time_is_the_tables_and_says_if_its_fits_converged(made_up, said, summary):
    def change(results):
        poor, slow = results["regressor"] == "poor", results["repeat"] == 0
        seconds = results["fit_seconds"].mask(poor, 1.0).mask(poor & slow, 6.0)
        return results.assign(fit_seconds=seconds, converged=~(poor & slow))

    run = made_up(sizes=(50, 100, 200, 400), change=change)
    assert "to 2.00 s (poor; 1 of 5 fits did not converge)" in said(run)
    assert "2.00 s !" in summary(run)
    assert "1.00 s" not in summary(run, full=True)  # the median, which the law is fitted to


@pytest.mark.parametrize(("factor", "misleads"), [(1.0, False), (3.0, True)])
def test_a_protocol_is_judged_in_its_references_units(made_up, said, factor, misleads):
    change = scoring(lambda row: 2.0 if row.dataset == "right" else 0.02 * factor, noise=0)
    blocks = {"other": {"reference": "right", "scale": 100.0}}
    text = said(made_up(datasets=("right", "other"), blocks=blocks, change=change))
    assert ("other misleads" in text) == misleads
    assert ("good has miss 6.00 instead of 2.00" in text) == misleads
    assert ("much the same" in text) != misleads


def test_a_quick_leader_that_is_far_behind_is_named_with_its_loss(made_up, said):
    change = scoring(lambda row: 1 + 0.5 * (row.regressor == "poor"), good=1.0, poor=0.1)
    text = said(made_up(datasets=("a", "b"), repeats=1, change=change))
    assert "The quickest of them: poor (at 1.5" in text


def test_one_without_a_rival_is_not_shown_to_lead(made_up, said):
    assert "Without a rival: good on a and b." in said(
        made_up(regressors=["good"], datasets=("a", "b"))
    )


def covering(made_up, coverage, first):
    """`coverage` is each regressor's mean, around which its repeats scatter by 0.05."""

    def change(results):
        scatter = 0.05 * (results["repeat"] % 3 - 1)
        return results.assign(coverage95=results["regressor"].map(coverage) + scatter)

    of_distributions = {"needs": ["y", "distribution"]}
    metrics = {
        "miss": {"best": "low", "ranked": True, "needs": ["y", "mean"]},
        "gain": {"best": "high", "ranked": True, **of_distributions},
        "coverage95": {"best": 0.95, "ranked": False, **of_distributions},
    }
    metrics = {first: metrics[first]} | metrics
    settings = {"metrics": metrics, "suite": {"metrics": list(metrics)}, "change": change}
    return made_up(regressors=list(coverage), datasets=("a", "b"), repeats=3, **settings)


@pytest.mark.parametrize("first", ["miss", "gain"])
def test_whose_intervals_hold_is_the_answer_of_a_suite_about_distributions(made_up, first):
    found = findings(View(covering(made_up, {"good": 0.95, "fair": 0.91, "poor": 0.7}, first)))
    held = "95% intervals hold on every dataset tried for good and fair (once 91%, which may be"
    in_answer, in_topic = (held in " ".join(s.items) for s in (found.answer, found.topics[0]))
    assert (in_answer, in_topic) == (first == "gain", first == "miss")
    assert "Too narrow for poor on a and b (down to 70%)." in found.topics[0].items


def test_growth_names_those_that_it_does_not_describe(made_up, said):
    def change(results):
        return results[(results["regressor"] != "slow") | (results["n"] <= 100)]

    run = made_up(
        regressors=("good", "poor", "slow"), sizes=(50, 100, 200, 400, 800), change=change
    )
    assert "no such law is shown for slow" in said(run)
