"""Figures as they are laid out for print, measured against the run's own files."""

import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.text import Text

import bench
from bench.protocol.details import Details, Response
from bench.report import figures, outline
from bench.report.blocks import Figures
from bench.report.figures import style
from bench.report.view import View, diagnostics

RELEASED = Path(__file__).parents[1] / "released"
MODELS = """
import numpy as np
from toys import Least

class Spread(Least):
    def __init__(self, std: float = 0.1):
        self.std, self.penalty = std, 1e-6

    def predict(self, X, return_std=False):
        mean = super().predict(X)
        return (mean, np.full(len(X), self.std)) if return_std else mean
"""
SPREADS = {"use": "./models.py:Spread", "grid": {"std": [0.05, 0.3]}}


def drawn(run, *kinds):
    """By name: the figures of these kinds, or all."""
    view, found = View(run), {}
    blocks = [outline.first_figure(view), *(b for s in outline.sections(view) for b in s.blocks)]
    with style.drawing_style():
        for place in dict.fromkeys(block for block in blocks if isinstance(block, Figures)):
            for drawing in figures.draw(view, place) if not kinds or place.kind in kinds else ():
                style.lay_out(drawing.figure)
                FigureCanvasAgg(drawing.figure).draw()
                found[drawing.name] = drawing
    return found


def labels(figure):
    """Those that are printed: Matplotlib keeps ticks beyond an axis's ends, too."""
    hidden = set()
    for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        count, slack = len(axis.get_majorticklocs()), 1e-9 * abs(low)
        for place, tick in enumerate(axis.majorTicks):
            if place >= count or not low - slack <= tick.get_loc() <= high + slack:
                hidden |= {tick.label1, tick.label2}
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in hidden]


def words(figure):
    return {"".join(label.get_text().split()) for label in labels(figure)}


def markers(axes):
    """Each one's middle, in points. Dots stand for rows, of which there may be thousands."""
    for line in axes.lines:
        if str(line.get_marker()) in "os^DvP<X>*p" and line.get_markersize() >= style.SMALL:
            every = line.get_markevery()
            points = line.get_xydata()[slice(None) if every is None else every]
            yield from axes.transData.transform(points) * 72 / axes.figure.dpi


def flaws(drawing):
    figure = drawing.figure
    boxes = [(each, Text.get_window_extent(each)) for each in labels(figure)]
    for label, box in boxes:
        if "…" in label.get_text() or not all(
            figure.bbox.padded(1).contains(*c) for c in box.corners()
        ):
            yield f"cut: {label.get_text()}"
    upright = [(label, box) for label, box in boxes if label.get_rotation() % 90 == 0]
    for (one, box), (other, second) in itertools.combinations(upright, 2):
        if box.padded(-1).overlaps(second.padded(-1)):
            yield f"overlapping: {one.get_text()} and {other.get_text()}"
    for axes in figure.axes:
        for bars in (each for each in axes.collections if isinstance(each, LineCollection)):
            for end in (end for bar in bars.get_segments() for end in bar):
                if not axes.bbox.padded(1).contains(*bars.get_transform().transform(end)):
                    yield f"a bar is clipped at {end}"
        for one, other in itertools.combinations(markers(axes), 2):
            if np.hypot(*(one - other)) < 3:
                yield f"markers overlap at {one}"


def test_flaws_are_noticed():
    with style.drawing_style():
        figure, (axes,) = style.panels("a…b")
        axes.plot([1, 1], [1, 1], marker="o")
        axes.vlines(1, 0, 5)
        axes.set(ylim=(0, 2), title="long " * 40)
        axes.text(1, 1, "here"), axes.text(1, 1, "too")
        FigureCanvasAgg(figure).draw()
    found = " ".join(flaws(style.Drawing("", "", figure)))
    assert all(flaw in found for flaw in ("a…b", "long", "here and too", "clipped", "markers"))


@pytest.mark.parametrize("sizes", [(), (50, 100, 200, 400)], ids=["plain", "swept"])
def test_long_labels_equal_scores_and_wide_intervals_spoil_no_figure(made_up, sizes):
    regressors = ["boosted-trees[learning_rate=0.05, max_leaf_nodes=31]", "W" * 30, "twin", "wild"]
    datasets = ("concrete compressive strength (28 days), cleaned", "short")
    features = ("concentration_of_additive_7_in_kg_per_m3", "b", "c")

    def change(results):
        miss = np.where(results["regressor"] == "wild", 10.0 ** results["repeat"], 1)
        return results.assign(miss=miss, fit_seconds=results["n"] / 1000)

    run = made_up(
        regressors=regressors, datasets=datasets, features=features, sizes=sizes, change=change
    )
    found = drawn(run)
    assert {name: list(flaws(each)) for name, each in found.items() if any(flaws(each))} == {}
    for label in (*regressors, *datasets):
        whole = "".join(label.split())
        assert any(whole in each for each in words(found["miss-against-time"].figure))
    assert "moved aside" in found["miss-against-time"].caption


def test_a_large_field_has_a_clean_diagram(field):
    assert list(flaws(drawn(field(), "ranks")["ranks-miss"])) == []


def test_a_category_of_many_levels_keeps_its_markers_and_names_apart(made_up):
    run = made_up(regressors=tuple("uvwxyz"), features=("region", "b"))
    levels = [f"coastal district {k}" for k in range(10)]
    curves = dict.fromkeys(["region", "b"], Response(levels, list(range(10))))
    for cell in run.details:
        run.details[cell] = Details(responses=curves)
    [drawing] = drawn(run, "responses").values()
    assert list(flaws(drawing)) == []
    assert "up to 8 levels" in drawing.caption


def test_tick_labels_never_run_together():
    with style.drawing_style():
        figure, panels = style.panels("narrow", 2, sharey=True)
        for axes in panels:
            axes.plot([-0.0041, 0.0041], [0, 1])
        style.name_rows(panels, ["a rather long row name"])
        style.lay_out(figure)
        FigureCanvasAgg(figure).draw()
    assert list(flaws(style.Drawing("", "", figure))) == []


def test_an_interval_that_a_log_axis_cannot_hold_ends_in_an_arrow(made_up):
    def change(results):
        wild = (results["regressor"] == "poor") & (results["repeat"] == 0)
        return results.assign(miss=results["miss"].mask(wild, 1e4))

    drawing = drawn(made_up(change=change), "standings")["overview"]
    assert drawing.figure.axes[0].get_xscale() == "log"
    assert "arrow" in drawing.caption
    assert list(flaws(drawing)) == []


def test_captions_name_only_what_is_drawn(made_up):
    def change(results):
        return results.assign(converged=results["regressor"] == "good")

    def captions(**settings):
        run = made_up(sizes=(50, 100, 200, 400), **settings)
        return " ".join(
            each.caption for each in drawn(run, "against time", "scaling", "trend").values()
        )

    plain = captions(repeats=1)
    assert not re.search("hollow|dotted|arrow|intervals|truth|Pareto", plain)
    marked = captions(change=change)
    assert "intervals" in marked
    assert "hollow" in marked


def test_the_times_of_figures_are_those_of_tables_without_the_wait(made_up):
    def change(results):  # the quicker one seems the slower, and its repeats are skewed
        waited = np.where(results["regressor"] == "good", 5.0, 0)
        seconds = results["fit_seconds"] * (1 + (results["repeat"] == 0))
        return results.assign(fit_seconds=seconds + waited, fit_waited=waited)

    run = made_up(sizes=(1000, 2000, 4000, 8000), change=change)
    cells = pd.read_csv(run.folder / "results.csv").eval("ms = 1000 * (fit_seconds - fit_waited)")
    means, found = (
        cells.groupby(["regressor", "n"])["ms"].mean(),
        drawn(run, "scaling", "against time"),
    )

    def marked(name):
        lines = found[name].figure.axes[0].lines
        return np.concatenate([line.get_xydata() for line in lines if line.get_marker() in "os"])

    assert marked("scaling-data-n")[:, 1] == pytest.approx(means.to_numpy())
    assert marked("miss-against-time")[:, 0] == pytest.approx(means[:, 8000].to_numpy())


def test_the_panels_of_map_name_overfitting_and_underfitting(project):
    found = drawn(bench.run("map", report=False))
    titles = [axes.get_title().split("\n") for axes in found["curves-sine"].figure.axes]
    assert titles[0] == ["scratch-map[alpha=0]", "overfits"]
    assert titles[1] == ["scratch-map[alpha=0.003]", "best balance"]
    assert titles[3] == ["scratch-map[alpha=100]", "underfits"]
    assert [flaw for each in found.values() for flaw in flaws(each)] == []


@pytest.mark.parametrize("grid", [{}, {"noise": [0.5, 1.0]}], ids=["one", "along a grid"])
def test_the_floor_is_drawn(project, grid):
    project.write("models.py", MODELS)
    block = {"use": "./toys.py:plane", "grid": grid, "scale": 10.0}
    run = project.run(SPREADS, datasets=[block], repeats=3, floor=True)
    floors = 10 * run.results.groupby("dataset")["rmse_floor"].mean().to_numpy()
    found = drawn(run, "standings", "trend", "against time")
    for name in ("plane-by-noise" if grid else "overview", "rmse-against-time"):
        drawing = found[name]
        dotted = [
            each
            for axes in drawing.figure.axes
            for each in axes.lines
            if each.get_linestyle() == ":"
        ]
        values = np.concatenate([line.get_xydata().ravel() for line in dotted])
        assert all(np.isclose(values, floor).any() for floor in floors), name
        assert "thetruth" in words(drawing.figure)


@pytest.fixture(params=["generated", "table"])
def with_intervals(project, request):
    project.write("models.py", MODELS)
    block = {"use": "./toys.py:plane", "params": {"noise": 0.3}}
    if request.param == "table":  # whose folds differ in size
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(403, 3)), columns=[*"aby"])
        rows.eval("y = a + y / 4").to_csv("rows.csv", index=False)
        block = {"use": "file", "params": {"path": "rows.csv", "target": "y"}}
    return project.run(SPREADS, datasets=[block], repeats=5, metrics=["rmse", "coverage95"])


def test_diagnostics_have_every_test_row_and_agree_with_the_tables(with_intervals):
    run, found = with_intervals, drawn(with_intervals, "calibration", "predictions")
    rows = run.predictions.merge(run.results[["cell", "regressor"]])
    scores = pd.read_csv(run.folder / "standings.csv").set_index(["metric", "regressor"])
    for axes in found.pop("calibration").figure.axes:
        own = rows[rows["regressor"] == axes.get_title()]
        coverage = {x: x + gap for x, gap in axes.lines[-1].get_xydata()}
        assert coverage[0.5] == pytest.approx(own.eval("abs(y - mean) < 0.67449 * std").mean())
        assert coverage[0.95] == pytest.approx(own.eval("low <= y <= high").mean())
        [band] = [each.get_paths()[0].vertices for each in axes.collections]
        ends = 0.95 + band[band[:, 0] == 0.95, 1]
        stated = scores.loc["coverage95", axes.get_title()]
        assert [ends.min(), coverage[0.95], ends.max()] == pytest.approx(
            stated[["low", "mean", "high"]].tolist()
        )

    [drawing] = found.values()
    assert "all the test rows of every repeat" in drawing.caption
    for axes in drawing.figure.axes:
        label, headline = axes.get_title().split("\n")
        own = rows[rows["regressor"] == label]
        assert f"rmse {scores.loc['rmse', label]['mean']:#.3g}," in headline
        dots = np.concatenate(
            [each.get_xydata() for each in axes.lines if each.get_marker() == "o"]
        )
        at = axes.transData.transform
        nearest = np.linalg.norm(at(own[["mean", "y"]])[:, None] - at(dots), axis=2).min(axis=1)
        assert nearest.max() * 72 / drawing.figure.dpi < 2.2  # within the width of a dot
        [band] = [
            c.get_paths()[0].vertices for c in axes.collections if isinstance(c, PolyCollection)
        ]
        half = np.median(own["high"] - own["mean"])
        assert np.abs(band[:, 1] - band[:, 0]) == pytest.approx(half, rel=0.1)


@pytest.mark.parametrize("name", ["0.1.0/table", "0.2.0/fish", "0.2.0/weeks"])
def test_runs_of_earlier_releases_show_the_rows_that_they_kept_and_say_so(tmp_path, name):
    run = bench.load(shutil.copytree(RELEASED / name, tmp_path / "run"))
    found = drawn(run, "calibration", "predictions")
    assert len(found) == 2
    assert all("test rows of the first repeat" in each.caption for each in found.values())
    [problem] = View(run).problems
    curves = diagnostics.calibrations(problem)
    spread = {r: own.predictions for r, own in problem.details.items() if own.predictions.std}
    assert set(curves) == set(spread)
    for label in spread:
        rows = diagnostics.predicted(problem, label)
        held = np.mean((rows.low <= rows.y) & (rows.y <= rows.high))
        assert curves[label].mean[diagnostics.LEVELS.index(0.95)] == pytest.approx(held)


def test_columns_that_matter_as_a_group_have_a_direction_and_a_curve(project, said):
    rng = np.random.default_rng(0)
    size, noise = rng.normal(size=150), rng.normal(size=(4, 150))
    rows = {"length": size + noise[0] / 50, "width": size + noise[1] / 50, "luck": noise[2]}
    pd.DataFrame(rows | {"y": noise[3] / 2 - size}).to_csv("rows.csv", index=False)
    block = {
        "use": "file",
        "params": {"path": "rows.csv", "target": "y"},
        "feature_verdicts": True,
    }
    run = project.run(
        {"use": "./toys.py:Least", "params": {"penalty": 5.0}}, datasets=[block], repeats=6
    )
    assert run.features["verdict"].tolist()[:2] == ["group matters"] * 2
    assert re.search("falls with (length and width|width and length)", said(run))
    [drawing] = drawn(run, "responses").values()
    assert {axes.get_xlabel() for axes in drawing.figure.axes} == {"length", "width"}
    for axes in drawing.figure.axes:
        assert np.polyfit(*axes.lines[0].get_data(), 1)[0] == pytest.approx(-0.5, abs=0.1)
        assert len(axes.collections) == 1  # the band of the repeats
