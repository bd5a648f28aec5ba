"""The results section of a run on several datasets."""

import re

import numpy as np

from bench.report import markdown
from bench.report.figures.ranks import critical_differences, relative_against_time
from bench.report.tables.across import by_dataset, pair_tests, ranking
from bench.report.view import View


def cells(table):
    return {
        (row[0].text, header): entry
        for row in table.rows
        for header, entry in zip(table.headers[1:], row[1:], strict=True)
    }


def test_the_main_table_is_the_standings(field):
    run = field()
    table = cells(by_dataset(View(run), "miss"))
    rows = run.standings.query("metric == 'miss'")
    assert set(rows["verdict"]) >= {"best", "cannot tell", "worse"}
    for row in rows.itertuples():
        entry = table[row.dataset, row.regressor]
        assert entry.strong == (row.verdict != "worse")
        assert ("*" in entry.marks) == (row.verdict == "best")
        if row.count:
            half = float(entry.interval.removeprefix("± ").replace(",", ""))
            assert entry.value == row.mean
            assert abs(half - (row.high - row.mean)) <= 0.005 * row.mean
    assert (table["t4", "declines"].text, table["t2", "crashes"].marks) == ("skipped", "‡")
    for row in run.ranking.query("metric == 'miss' and regressor != 'rival-number-3'").itertuples():
        assert (
            table["wins/ties/losses", row.regressor].text == f"{row.wins}/{row.ties}/{row.losses}"
        )
        assert row.wins + row.ties + row.losses == 42


def test_a_large_field_is_ranked_on_one_screen(field, summary):
    output = summary(field())
    assert len(output.splitlines()) <= 60
    assert "columns; --full" not in output
    assert re.search(r"^declines .* failed on 9", output, re.M)
    flowing = " ".join(output.split())
    for phrase in ("Friedman's χ²(15)", "log ratios", "Across 42 distinct datasets"):
        assert phrase in flowing


def test_the_figures_show_the_cliques_and_only_those_that_finished(field):
    run = field()
    view, league = View(run), run.leagues["miss"]
    (diagram,) = critical_differences(view, "miss")
    bars = [line.get_xdata() for line in diagram.figure.axes[0].lines if line.get_linewidth() > 2]
    joined = 0
    for (first, second), test in league.pair_tests.items():
        ranks = league.mean_ranks[[first, second]]
        is_joined = any(
            low + 0.17 <= ranks.min() <= ranks.max() <= high - 0.17 for low, high in bars
        )
        assert not (is_joined and test.differs)
        joined += is_joined
    assert joined > 10

    (drawing,) = relative_against_time(view, "miss")
    named = {label.get_text() for label in drawing.figure.legends[0].get_texts()}
    assert len(named) == 14 + 1
    assert "declines and crashes" in drawing.caption


def test_two_by_two(made_up, said):
    run = made_up(datasets=("a", "b"), suite={"baseline": "poor"})
    view = View(run)
    content = markdown.table(by_dataset(view, "miss"))
    assert re.search(r"\| a \| \*\*0\.9\d+\*\* ± 0\.0\d+ \\\* \| 2\.0\d ± 0\.0\d \|", content)
    assert "| wins/ties/losses | 2/0/0 | – |" in content
    assert "too few" in ranking(view, "miss").notes[0]
    assert "p" not in ranking(view, "miss").headers
    assert pair_tests(view, "miss") is None
    assert "Wins, ties and losses against poor: good 2/0/0." in said(run)


def test_one_repeat_has_no_interval_and_no_ties(made_up):
    table = by_dataset(View(made_up(datasets=("a", "b"), repeats=1)), "miss")
    assert [entry.strong for entry in table.rows[0][1:]] == [True, False]
    assert "±" not in markdown.table(table)


def test_a_metric_that_the_baseline_lacks_has_no_tally(made_up):
    def change(results):
        return results.assign(gain=np.where(results["regressor"] == "x", np.nan, results["gain"]))

    run = made_up(
        regressors=tuple("xyz"), datasets=("a", "b"), suite={"baseline": "x"}, change=change
    )
    table = by_dataset(View(run), "gain")
    assert (table.headers, table.rows[-1][0].text) == (["dataset", "y", "z"], "mean rank")
