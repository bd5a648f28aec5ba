"""Which features each model uses, how its predictions respond to them, and its weights."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bench.analysis.relevance import GROUP_MATTERS, LIKE_A_DECOY, MATTERS
from bench.report import text
from bench.report.figures import style
from bench.report.figures.style import GUIDE, INK, PALE, Drawing, drawable, marker
from bench.report.findings.columns import EFFECT
from bench.report.tables.features import NATIVE
from bench.report.view import Problem, View, features
from bench.report.view.records import Band

_COLUMNS, _MODELS, _LEVELS = 12, 8, 8
_NOT_ALONE = (GROUP_MATTERS, LIKE_A_DECOY)
_VERDICT_COLOURS = {MATTERS: "#0072b2", GROUP_MATTERS: "#9ccbe8", LIKE_A_DECOY: "#b5b5b5"}


def columns(view: View, problem: Problem) -> Iterator[Drawing]:
    """The most accurate regressor's columns, strongest first."""
    regressor = problem.best
    judged = features.judged_columns(problem)
    rows = judged[:_COLUMNS]
    if band := problem.bands.get(rows[0].group):
        yield _spectrum(problem, band)
        return
    figure, (axes,) = style.panels(_what_predicts(problem), height=0.7 + 0.24 * len(rows))
    places = np.arange(len(rows))
    colours = [_VERDICT_COLOURS[row.verdict] for row in rows]
    axes.barh(places, [row.effect for row in rows], 0.7, color=colours)
    axes.hlines(places, [row.low for row in rows], [row.high for row in rows], INK, linewidth=0.9)
    style.name_rows(axes, [row.feature for row in rows])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("share of the effect on the predictions")
    key = {row.verdict: {"color": c, "linewidth": 6} for row, c in zip(rows, colours, strict=True)}
    if set(key) != {MATTERS}:
        style.add_legend(figure, {v.replace(LIKE_A_DECOY, "like a decoy"): key[v] for v in key})
    caption = f"How much {text.name(regressor)} depends on each column, with 95% intervals."
    notes = text.left_out(len(rows), len(judged), "columns", "features.csv")
    yield Drawing("overview", " ".join([caption, *notes]), figure)


def _spectrum(problem: Problem, band: Band) -> Drawing:
    """A long group's columns in their own order, in which a band shows."""
    members = [row for row in problem.features[problem.best] if row.group == band.group]
    names = [row.feature for row in members]
    figure, (axes,) = style.panels(_what_predicts(problem), height=2.3)
    axes.axvspan(names.index(band.first), names.index(band.last), color=PALE)
    axes.plot([row.effect for row in members], color=_VERDICT_COLOURS[MATTERS])
    ticks = np.linspace(0, len(names) - 1, 4).astype(int)
    axes.set_xticks(ticks, [text.clip(names[place], 12) for place in ticks])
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
    measures = {"share of the effects": shown.values("effect"), "native, as a share": native}
    measures = {label: dict(list(own.items())[:_MODELS]) for label, own in measures.items() if own}
    height = 0.7 + 0.26 * len(shown.labels)
    title = f"{problem.title}: relevance of each feature"
    figure, panels = style.panels(title, len(measures), height, sharey=True)
    for axes, (label, values) in zip(panels, measures.items(), strict=True):
        if shown.truth:
            axes.barh(range(len(shown.labels)), shown.truth, 0.85, color=PALE)
        _dots(axes, view, values)
        axes.set_xlabel(label)
        axes.tick_params(axis="y", length=0)
    style.name_rows(panels[0], shown.labels)
    key = {regressor: marker(view, regressor) for own in measures.values() for regressor in own}
    truth = {"truth": {"color": PALE, "linewidth": 6}} if shown.truth else {}
    style.add_legend(figure, truth | key)
    caption = f"{problem.title}: means over the repeats. {EFFECT} {NATIVE}"
    notes = text.left_out(_MODELS, len(shown.models), "regressors", "features.csv")
    yield Drawing(f"relevance-{problem.dataset}", " ".join([caption, *notes]), figure)


def _dots(axes: Axes, view: View, values: Mapping[str, Sequence[float]]) -> None:
    for offset, (regressor, own) in zip(
        style.side_by_side(len(values)), values.items(), strict=True
    ):
        axes.plot(drawable(own), np.arange(len(own)) + offset, ms=4, **marker(view, regressor))


def responses(view: View, problem: Problem) -> Iterator[Drawing]:
    """For the features that the most accurate regressor depends on most."""
    recorded = {r: own.responses for r, own in problem.details.items() if own.responses}
    if not recorded or any(own.line for own in problem.details.values()):
        return
    names = list(recorded.get(problem.best) or next(iter(recorded.values())))
    idle = {row.feature for row in features.judged_columns(problem) if row.verdict in _NOT_ALONE}
    names = [name for name in names if name not in idle][: view.panels]
    if not names:
        return
    models = dict(list(recorded.items())[:_MODELS])
    title = f"{problem.title}: how the prediction responds"
    figure, panels = style.panels(title, len(names), sharey=True)
    for axes, name in zip(panels, names, strict=True):
        curves = {regressor: own[name] for regressor, own in models.items() if name in own}
        for regressor, curve in reversed(curves.items()):
            if isinstance(curve.x[0], str):
                _levels(axes, curve.x[:_LEVELS], curve.y[:_LEVELS], marker(view, regressor))
            else:
                pen = style.line(view, regressor)
                axes.plot(drawable(curve.x), drawable(curve.y), markevery=[-1], **pen)
                if curve.absent is not None:
                    axes.axhline(drawable([curve.absent])[0], color=pen["color"], linestyle=":")
        axes.set_xlabel(style.short(name))
    figure.supylabel("predicted")
    style.add_legend(figure, {regressor: style.line(view, regressor) for regressor in models})
    caption = (
        f"{problem.title}: the mean prediction as one of the strongest features moves and the "
        f"others stay as they are, in the first repeat. A category shows up to {_LEVELS} levels."
    )
    if any(curve.absent is not None for own in models.values() for curve in own.values()):
        caption += " A dotted level is the prediction where the feature is missing."
    yield Drawing(f"responses-{problem.dataset}", caption, figure)


def _levels(axes: Axes, levels: Sequence[object], y: Sequence[float], pen: style.Pen) -> None:
    axes.plot(range(len(levels)), drawable(y), **pen)
    labels = [text.clip(str(level), 10) for level in levels]
    axes.set_xticks(range(len(levels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(levels) - 0.5)


def weights(view: View, problem: Problem) -> Iterator[Drawing]:
    recorded = features.weights(problem)
    models = dict(list(recorded.items())[:_MODELS])
    if not models:
        return
    names, total = features.strongest_weights(problem)
    # The weights of a basis at different penalties differ by orders of magnitude.
    parts = [{r: own} for r, own in models.items()] if features.has_basis(problem) else [models]
    height = 0.7 + (0.22 if len(parts) == 1 else 0.17) * len(names)
    figure, panels = style.panels(f"{problem.title}: weights", len(parts), height, sharey=True)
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
            axes.plot(mean, y, ms=4, **pen)
            if len(parts) > 1:
                style.name_panel(axes, regressor)
        axes.tick_params(axis="y", length=0)
    style.name_rows(panels[0], names)
    if len(parts) == 1:
        style.add_legend(figure, {regressor: marker(view, regressor) for regressor in models})
    caption = [f"{problem.title}: the first repeat's weights, ± one deviation where known."]
    caption += problem.weights_caution
    caption += text.left_out(len(names), total, "weights, the largest", "details/cells.jsonl")
    caption += text.left_out(len(models), len(recorded), "regressors", "details/cells.jsonl")
    yield Drawing(f"weights-{problem.dataset}", " ".join(caption), figure)
