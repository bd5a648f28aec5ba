import html
import json
import logging
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

import bench
from bench.protocol.details import Details, FittedLine, Points
from bench.report import markdown
from bench.report.blocks import Entry, Table
from bench.report.build import build_report
from bench.report.figures import saving
from bench.report.figures.predictions import curves
from bench.report.figures.scores import pareto_front
from bench.report.figures.trends import turn
from bench.report.files import file_stem
from bench.report.palette import Palette
from bench.report.tables import across, scores
from bench.report.view import View

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def figures(run):
    """Each figure's texts, by name. Parsing also shows that it is well formed."""
    return {
        path.stem: [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]
        for path in (run.folder / "figures").glob("*.svg")
    }


def test_the_page_opens_with_the_findings_and_has_every_kind_of_figure(made_up, said):
    about = {"split_reason": "Split by ward."}
    run = made_up(datasets=("one", "two"), sizes=(50, 100, 200, 400, 800), decoys=5, about=about)
    page = html.unescape(build_report(run).read_text("utf-8"))
    opening, *sections = page.split('<details class="section">')
    assert " ".join(re.findall("<li>(.*)</li>", opening)) == said(run)
    assert "Split by ward." in opening
    assert "miss (lower is better): How far off." in opening
    assert (opening.count("<table"), opening.count("<img")) == (1, 1)
    headings = [re.search("<h2>(.*?)</h2>", section)[1] for section in sections]
    assert headings == ["Across datasets", "one", "two", "How it was run"]
    assert "python -m bench run one" in page

    drawn = figures(run)
    of_one = ("one-by-n", "relevance-one", "responses-one", "predictions-one", "weights-one")
    of_all = ("miss-against-time", "calibration", "scaling-one-n")
    for name in (*of_one, *of_all):
        assert any(re.search(r"\bone\b", text) for text in drawn[name] if text), name
    for name in ("ranks-miss", "one-by-n", "relevance-one", "scaling-two-n"):
        svg = (run.folder / "figures" / f"{name}.svg").read_text("utf-8")
        assert Palette(["good", "poor"])["poor"].colour in svg
    assert not list(run.folder.glob("figures/*.pdf"))


def test_a_tables_first_figure_has_its_columns_strongest_first(made_up):
    run = made_up(features=("area", "age", "luck"), decoys=5, regressors=("only",))
    build_report(run)
    texts = figures(run)["overview"]
    assert [text for text in texts if text in ("luck", "age", "area")] == ["area", "age", "luck"]
    assert "data: what predicts price" in texts


@pytest.mark.parametrize(("std", "bands"), [(0.1, 1), (10.0, 0)])
def test_a_band_that_would_fill_its_panel_is_left_out(made_up, std, bands):
    run, x = made_up(regressors=("only",), features=("x",)), [0.0, 1.0, 2.0]
    rows = Points(x, x)
    run.details[0] = Details(line=FittedLine(x, x, [std] * 3, None, rows, rows))
    (drawing,) = curves(view := View(run), view.problems[0])
    (axes,) = drawing.figure.axes
    assert len(axes.collections) == bands
    assert axes.get_ylim() == (-0.5, 2.5)


def test_one_input_gets_its_curves_side_by_side_and_a_rebuild_is_identical(project):
    run = bench.run("map")
    labels = set(run.results["regressor"])
    assert labels | {"true curve", "training rows"} <= set(figures(run)["curves-sine"])
    assert "alpha" in figures(run)["scratch-map-on-sine-by-alpha"]
    page = build_report(bench.load(run.folder)).read_bytes()
    assert b"-253.7801" in page
    assert build_report(bench.load(run.folder)).read_bytes() == page


def test_grids_sweeps_and_threads_each_get_their_axis(project):
    block = {"use": "./toys.py:plane", "grid": {"noise": [0.1, 1.0]}, "sweep": {"n": [20, 40]}}
    grid = {"use": "./toys.py:Least", "grid": {"penalty": [0.0, 1.0]}}
    run = project.run(grid, datasets=[block], limits={"threads": [1, 2]})
    build_report(run)
    assert set(figures(run)) >= {
        *("plane-n-20-by-noise", "plane-noise-1-by-n", "time-by-threads"),
        "least-on-plane-noise-0-1-at-n-40-by-penalty",
    }


def test_hostile_labels_stay_text(made_up, hostile):
    run = made_up(**hostile)
    page = build_report(run).read_text("utf-8")
    assert page.count("<script") == 1
    assert "<img src=x" not in page
    assert "\x1b" not in page
    assert {"$x_$", "=1+1", "[bold]", "_a|b\\c & 5%"} <= {
        text.strip() for text in figures(run)["calibration"]
    }
    assert all(re.fullmatch(r"[\w-]+", name) for name in figures(run))
    assert [path.name for path in run.folder.parent.iterdir()] == [run.folder.name]


def test_markdown_escapes_labels():
    rows = [[Entry(r"[a]_$x$ & 5% \b|<i>"), Entry("1", 1.0, "± 2", "*")]]
    table = Table("{title}", ["name", "r^2"], rows, ["* best."])
    assert r"| \[a\]\_\$x\$ &amp; 5% \\b\|&lt;i&gt; | 1 ± 2 \* |" in markdown.table(table)
    assert "| :--- | ---: |" in markdown.table(table)


@pytest.mark.parametrize("fonts", [saving._CJK_FONTS, ()], ids=["as installed", "none"])
def test_japanese_in_every_format_without_a_warning(made_up, monkeypatch, caplog, fonts):
    monkeypatch.setattr(saving, "_CJK_FONTS", fonts)
    run = made_up(regressors=("線形",), features=("面積", "築年数"))
    with mpl.rc_context({"text.usetex": True}), caplog.at_level(logging.WARNING):
        build_report(run, ["pdf", "png"])
        assert mpl.rcParams["text.usetex"]
    assert caplog.records == []
    assert "築年数" in figures(run)["relevance-data"]
    assert (run.folder / "figures/relevance-data.pdf").read_bytes().startswith(b"%PDF")
    assert (run.folder / "figures/relevance-data.png").read_bytes().startswith(b"\x89PNG")


def test_a_format_that_was_once_asked_for_is_rebuilt(made_up):
    run = made_up(regressors=("only",), features=("x",))
    (run.folder / "details/cells.jsonl").write_text("")
    build_report(run, ["pdf"])
    (run.folder / "figures/overview.pdf").unlink()
    build_report(run)
    content = (run.folder / "figures/overview.pdf").read_bytes()
    assert b"/CIDFontType2" in content


def test_a_rebuild_replaces_only_its_own_files(made_up):
    run = made_up(regressors=("only",))
    folder = run.folder / "figures"
    folder.mkdir()
    for name in ("mine.svg", "calibration.svg"):
        (folder / name).write_text("mine")
    build_report(run).write_text("damaged")
    assert (folder / "weights-data.svg").exists()
    (run.folder / "details/cells.jsonl").write_text("")
    assert "Findings" in build_report(bench.load(run.folder)).read_text("utf-8")
    assert not (folder / "weights-data.svg").exists()
    assert [(folder / name).read_text() for name in ("mine.svg", "calibration.svg")] == ["mine"] * 2

    other = made_up()
    (other.folder / "report.html").write_text("mine")
    with pytest.raises(bench.InputError, match="did not write"):
        build_report(other)


@pytest.mark.parametrize(
    ("settings", "finding"),
    [
        ({"change": lambda results: results[:3], "finished": None, "cells": 10}, "3 of 10 cells"),
        ({"change": lambda results: results[:0], "finished": None}, "nothing to compare"),
        (
            {"change": lambda results: results.assign(status="crashed"), "sizes": (5, 9)},
            "10 cells on data at n=5 and data at n=9: crashed",
        ),
        ({"metrics": {}}, "names no winner"),
        ({"change": lambda results: results.assign(miss=np.nan), "decoys": 5}, "the best is good"),
        ({"change": lambda results: results.assign(miss=np.inf), "sizes": (5, 9)}, "miss"),
        ({"change": lambda r: r.assign(miss=1e300 ** (r["cell"] % 2)), "sizes": (5, 9)}, "best"),
    ],
)
def test_runs_with_little_to_show(made_up, summary, settings, finding):
    run = made_up(**settings)
    assert finding in " ".join(summary(run).split())
    assert finding in build_report(run).read_text("utf-8")


def test_a_run_killed_before_it_wrote_results(made_up):
    run = made_up(finished=None)
    (run.folder / "results.csv").unlink()
    assert "no results yet" in build_report(bench.load(run.folder)).read_text("utf-8")


def test_a_failure_is_shown_with_its_log(made_up):
    run = made_up(change=lambda results: results.assign(status="error", reason="<b>no good"))
    (run.folder / "details/logs/0.txt").write_text("Traceback\n  in <module>\x1b")
    page = build_report(run).read_text("utf-8")
    assert "5 cells on data: error: &lt;b&gt;no good" in page
    assert "Traceback\n  in &lt;module&gt;�" in page


def test_pareto_front():
    seconds, loss = np.array([3.0, 1, 2, 4, 1]), np.array([1.0, 5, 6, 1, 4])
    assert pareto_front(seconds, loss) == [4, 0]


def test_styles_and_file_names_are_distinct():
    palette = Palette(labels := [str(k) for k in range(200)])
    assert len({palette[label].colour for label in labels[:20]}) == 20
    assert len({palette[label] for label in labels}) == 200
    assert file_stem("A/b", {"a-b", "a-b-2"}) == "a-b-3"


def words_of(page):
    body = page.read_text("utf-8").partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_our_backticks_become_code_and_the_users_stay(made_up):
    about = {"notes": ["Leave it out with `--drop luck`."]}
    page = build_report(made_up(regressors=("only",), features=("`a b`",), decoys=5, about=about))
    assert "with <code>--drop luck</code>." in page.read_text("utf-8")
    assert "`a b`" in words_of(page)
    assert "`" not in words_of(page).replace("`a b`", "")


def test_a_folds_title_lists_what_it_holds(made_up):
    def titles(run):
        return re.findall(r"<small>Inside: (.*)\.</small>", build_report(run).read_text("utf-8"))

    [full] = titles(made_up(sizes=(50, 100, 200, 400), decoys=5))
    for topic in ("all scores", "the columns that matter", "calibration", "scaling laws"):
        assert topic in full
    bare = made_up(regressors=("only",), features=("x",))
    (bare.folder / "details/cells.jsonl").write_text("")
    assert titles(bare) == ["all scores"]


def test_a_caption_does_not_run_on_from_the_datasets_description(made_up):
    run = made_up(blocks={"data": {"description": "How many rows?"}}, sizes=(50, 100))
    view = View(run)
    (drawing,) = turn(view, view.trends[0])
    assert drawing.caption.startswith("Mean miss on data, at each n. ")


def test_a_merged_run_gives_each_source_its_own_provenance(project):
    rival = {"use": "./toys.py:Least", "label": "rival", "params": {"penalty": 1.0}}
    project.run(options={"out": "ours"}, repeats=2)
    project.run(rival, options={"out": "theirs"}, repeats=2)
    info = json.loads((path := project.folder / "theirs/run.json").read_bytes())
    info["environment"]["platform"] = "another-platform"
    path.write_text(json.dumps(info | {"started": "2020-01-02T03:04:05", "command": "their run"}))
    project.write("paper.csv", "dataset,regressor,rmse\nplane,quoted,0.2\n")
    merged = bench.merge("ours", "theirs", "paper.csv", out="all")

    how = words_of(merged.folder / "report.html").partition("How it was run")[2]
    start, ours, theirs, paper = how.partition("The suite, with")[0].split(" From ")
    assert "To repeat the merge python -m bench merge ours theirs paper.csv" in start
    assert "the folder where the command was first given" in start
    assert not re.search("Started|Platform", start)
    for fact in ("rival", "2020-01-02 03:04:05", "another-platform", "their run"):
        assert fact in theirs
        assert fact not in ours
    assert re.match("paper.csv: scores published by others.*quoted", paper)
    assert "Hardware" not in paper


def test_notes_and_marks_agree_with_the_numbers_beside_them(made_up):
    def change(results):
        return results.assign(peak_mb=0.01 * (results["regressor"] == "poor"))

    run = made_up(datasets=("a", "b"), repeats=1, blocks={"b": {"scale": 50.0}}, change=change)
    view = View(run)
    assert "multiplied by 50" in " ".join(across.by_dataset(view, "miss").notes)
    assert "multiplied" not in " ".join(across.by_dataset(view, "gain").notes)
    table = scores.scores(view, view.problems[0])
    assert [str(entry) for entry in dict(table.columns)["memory"]] == ["0.0 MB *"] * 2
    assert "Bold: the best." in table.terms
