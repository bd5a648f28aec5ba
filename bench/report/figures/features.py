"""Which features each model uses, how its predictions respond to them, and its weights."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bench.analysis.relevance import GROUP_MATTERS, LIKE_A_DECOY, MATTERS
from bench.protocol.details import Response
from bench.report import text
from bench.report.figures import marks, style
from bench.report.figures.style import GUIDE, INK, PALE, Drawing, Pen, drawable, marker
from bench.report.findings.columns import EFFECT
from bench.report.tables.features import NATIVE
from bench.report.view import Problem, View, features
from bench.report.view.records import Band

_COLUMNS, _MODELS, _LEVELS = 12, 8, 8
_MARKS, _ACROSS = 105, 28
"""So many markers fill the height of a page, and the width of a panel."""
_EFFECTS, _NATIVE = "share of the effects", "native, as a share"
_TERMS = {_EFFECTS: EFFECT, _NATIVE: NATIVE}
_VERDICT_COLOURS = {MATTERS: "#0072b2", GROUP_MATTERS: "#9ccbe8", LIKE_A_DECOY: "#b5b5b5"}


def columns(view: View, problem: Problem) -> Iterator[Drawing]:
    """The most accurate regressor's columns, strongest first."""
    regressor = problem.best
    judged = features.judged_columns(problem)
    rows = judged[:_COLUMNS]
    if band := problem.bands.get(rows[0].group):
        yield _spectrum(problem, band)
        return
    figure, (axes,) = style.panels(_what_predicts(problem), height=0.7)
    places = np.arange(len(rows))
    colours = [_VERDICT_COLOURS[row.verdict] for row in rows]
    axes.barh(places, [row.effect for row in rows], 0.7, color=colours)
    values = [(row.effect, row.low, row.high) for row in rows]
    notes = marks.error_bars(axes, "x", places, values, [INK] * len(rows))
    style.name_rows([axes], [row.feature for row in rows])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("share of the effect on the predictions")
    key = {row.verdict: {"color": c, "linewidth": 6} for row, c in zip(rows, colours, strict=True)}
    if set(key) != {MATTERS}:
        style.add_legend(
            figure, {v.replace(LIKE_A_DECOY, "not shown to matter"): key[v] for v in key}
        )
    caption = f"How much {text.name(regressor)} depends on each column."
    notes += text.left_out(len(rows), len(judged), "columns", "features.csv")
    yield Drawing("overview", " ".join([caption, *notes]), figure)


def _spectrum(problem: Problem, band: Band) -> Drawing:
    """A long group's columns in their own order, in which a band shows."""
    members = [row for row in problem.features[problem.best] if row.group == band.group]
    names = [row.feature for row in members]
    figure, (axes,) = style.panels(_what_predicts(problem), height=2.3)
    axes.axvspan(names.index(band.first), names.index(band.last), color=PALE)
    axes.plot([row.effect for row in members], color=_VERDICT_COLOURS[MATTERS])
    ticks = np.linspace(0, len(names) - 1, 4).astype(int)
    axes.set_xticks(ticks, [style.wrapped(names[place], 0.9) for place in ticks])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("share of the effect")
    caption = (
        f"How much {text.name(problem.best)} depends on each of {len(names):,} columns that move "
        f"together. The shaded band holds {text.percent(band.share)} of their effect."
    )
    return Drawing("overview", caption, figure)


def _what_predicts(problem: Problem) -> str:
    return f"{problem.title}: what predicts {text.name(problem.about.target)}"


def relevance(view: View, problem: Problem) -> Iterator[Drawing]:
    shown = features.relevance(problem)
    if shown is None:
        return
    native = {r: features.shares(own).tolist() for r, own in shown.values("native").items()}
    measures = {_EFFECTS: shown.values("effect"), _NATIVE: native}
    most = min(_MODELS, _MARKS // len(shown.labels))
    measures = {label: dict(list(own.items())[:most]) for label, own in measures.items() if own}
    title = f"{problem.title}: relevance of each feature"
    figure, panels = style.panels(title, len(measures), 0.6, sharey=True)
    for axes, (label, values) in zip(panels, measures.items(), strict=True):
        if shown.truth:
            axes.barh(range(len(shown.labels)), shown.truth, 0.85, color=PALE)
        _dots(axes, view, values)
        axes.update_datalim([(0, 0)])
        axes.use_sticky_edges = False  # or a bar's foot would cut the markers at 0
        axes.set_xlabel(style.wrapped(label, 1.4))
    style.name_rows(panels, shown.labels, max(map(len, measures.values())))
    key = {regressor: marker(view, regressor) for own in measures.values() for regressor in own}
    truth = {"truth": {"color": PALE, "linewidth": 6}} if shown.truth else {}
    style.add_legend(figure, truth | key)
    means = ", as means over the repeats" if problem.repeats > 1 else ""
    caption = f"{problem.title}: how much each regressor relies on each feature{means}."
    notes = [_TERMS[label] for label in measures]
    notes += text.left_out(len(key), len(shown.models), "regressors", "features.csv")
    yield Drawing(f"relevance-{problem.dataset}", " ".join([caption, *notes]), figure)


def _dots(axes: Axes, view: View, values: Mapping[str, Sequence[float]]) -> None:
    for offset, (regressor, own) in zip(
        style.side_by_side(len(values)), values.items(), strict=True
    ):
        axes.plot(
            drawable(own), np.arange(len(own)) + offset, ms=style.SMALL, **marker(view, regressor)
        )


def responses(view: View, problem: Problem) -> Iterator[Drawing]:
    """For the features that the most accurate regressor depends on most, alone or in a group."""
    recorded = {r: own.responses for r, own in problem.details.items() if own.responses}
    if not recorded or any(own.line for own in problem.details.values()):
        return
    judged = {row.feature: row.verdict for row in features.judged_columns(problem)}
    strongest = recorded.get(problem.best) or next(iter(recorded.values()))
    useful = [name for name in judged or strongest if judged.get(name) != LIKE_A_DECOY]
    with_curves = [name for name in useful if name in strongest]
    names = with_curves[: view.panels]
    if not names:
        return
    models = list(recorded)[:_MODELS]
    title = f"{problem.title}: how the prediction responds"
    figure, panels = style.panels(title, len(names), sharey=True)
    key: dict[str, Pen] = {}
    notes: list[str] = []
    for axes, name in zip(panels, names, strict=True):
        curves = {r: own for r in models if (own := features.responses(problem, name, r))}
        is_category = isinstance(strongest[name].x[0], str)
        room = _ACROSS // min(len(strongest[name].x), _LEVELS) - 1
        if is_category and len(curves) > room:
            curves = dict(list(curves.items())[:room])
            notes.append("A category shows as many of the most accurate as it has room for.")
        key |= {regressor: style.line(view, regressor) for regressor in curves}
        notes += (_draw_levels if is_category else _draw_responses)(axes, view, curves)
        axes.set_xlabel(style.wrapped(name))
    figure.supylabel("predicted")
    style.add_legend(figure, key)
    if grouped := [name for name in names if judged.get(name) == GROUP_MATTERS]:
        notes.append(f"Shown to matter only in a group, but moved alone: {text.names(grouped, 9)}.")
    notes += text.left_out(len(names), len(with_curves), "features", "details/cells.jsonl")
    repeats = max(len(features.responses(problem, names[0], r)) for r in models)
    source = f", from {repeats} repeats" if repeats > 1 else style.of_first_repeat(problem)
    caption = (
        f"{problem.title}: the mean prediction as one of the strongest features moves and the "
        f"others stay as they are{source}."
    )
    yield Drawing(
        f"responses-{problem.dataset}", " ".join([caption, *dict.fromkeys(notes)]), figure
    )


def _draw_responses(axes: Axes, view: View, curves: Mapping[str, Sequence[Response]]) -> list[str]:
    """Each regressor's mean over its repeats. Gives the caption's sentences."""
    notes = []
    for place, (regressor, repeats) in enumerate(curves.items()):
        x, pen = drawable(repeats[0].x), style.line(view, regressor)
        pen["zorder"] = 3 - place / 10
        y = drawable([np.interp(x, drawable(each.x), each.y) for each in repeats])
        # Each has its marker at a place of its own, which need not be one of the curve's.
        marked = x[-1] - np.ptp(x) * place / len(curves)
        axes.plot(x, y.mean(axis=0), markevery=[], linewidth=1 if place else 1.6, **pen)
        axes.plot(marked, np.interp(marked, x, y.mean(axis=0)), ms=style.SMALL, **pen)
        if len(repeats) > 1 and not place:
            axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=pen["color"], alpha=0.2, lw=0)
            notes.append("A band spans the repeats of the most accurate regressor.")
        if absent := [each.absent for each in repeats if each.absent is not None]:
            axes.axhline(drawable(absent).mean(), color=pen["color"], linestyle=":")
            notes.append("A dotted level is the prediction where the feature is missing.")
    return notes


def _draw_levels(axes: Axes, view: View, curves: Mapping[str, Sequence[Response]]) -> list[str]:
    """The same for a category, whose levels may differ from one repeat to the next."""
    every = next(iter(curves.values()))[0].x
    levels = list(every[:_LEVELS])
    places = np.arange(len(levels))
    for (regressor, repeats), offset in zip(
        curves.items(), style.side_by_side(len(curves)), strict=True
    ):
        seen = pd.DataFrame([dict(zip(each.x, each.y, strict=True)) for each in repeats])
        means = drawable(seen.mean().reindex(levels))
        axes.plot(places + offset, means, ms=style.SMALL, **marker(view, regressor))
    labels = [style.wrapped(str(level), 1.2) for level in levels]
    axes.set_xticks(places, labels, rotation=90, fontsize=8)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    style.grow(axes.figure, max(len(line) for each in labels for line in each.split("\n")) / 5)
    return [f"A category shows up to {_LEVELS} levels."] if len(every) > _LEVELS else []


def weights(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = features.weights(problem)
    names, total = features.strongest_weights(problem)
    if not names:
        return
    models = dict(list(recorded.items())[: min(_MODELS, _MARKS // len(names))])
    # The weights of a basis at different penalties differ by orders of magnitude.
    parts = [{r: own} for r, own in models.items()] if features.has_basis(problem) else [models]
    figure, panels = style.panels(f"{problem.title}: weights", len(parts), 0.6, sharey=True)
    for axes, part in zip(panels, parts, strict=True):
        axes.axvline(0, **GUIDE)
        for offset, (regressor, own) in zip(
            style.side_by_side(len(part)), part.items(), strict=True
        ):
            places = [j for j, name in enumerate(own.names) if name in names]
            y = np.array([names.index(own.names[j]) for j in places]) + offset
            mean, pen = drawable(own.mean)[places], marker(view, regressor)
            if own.std:
                std = drawable(own.std)[places]
                axes.hlines(y, mean - std, mean + std, pen["color"], linewidth=0.9)
            axes.plot(mean, y, ms=style.SMALL, **pen)
            if len(parts) > 1:
                style.name_panel(axes, regressor)
    style.name_rows(panels, names, len(parts[0]))
    if len(parts) == 1:
        style.add_legend(figure, {regressor: marker(view, regressor) for regressor in models})
    caption = [f"{problem.title}: the weights{style.of_first_repeat(problem)}."]
    if any(any(own.std or ()) for own in models.values()):
        caption.append("Lines reach one standard deviation to each side.")
    caption += problem.weights_caution
    caption += text.left_out(len(names), total, "weights, the largest", "details/cells.jsonl")
    caption += text.left_out(len(models), len(recorded), "regressors", "details/cells.jsonl")
    yield Drawing(f"weights-{problem.dataset}", " ".join(caption), figure)
