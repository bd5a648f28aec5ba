"""The figures that an outline asks for, drawn on ordinary Matplotlib axes."""

from collections.abc import Callable, Iterator

from bench.report.blocks import FigureKind, Figures
from bench.report.figures import features, predictions, ranks, scores, trends
from bench.report.figures.style import Drawing
from bench.report.view import View

_DRAWERS: dict[FigureKind, Callable[..., Iterator[Drawing]]] = {
    "standings": scores.standings,
    "against time": scores.against_time,
    "ranks": ranks.critical_differences,
    "relative": ranks.relative_against_time,
    "calibration": predictions.calibration,
    "threads": trends.time_by_threads,
    "columns": features.columns,
    "relevance": features.relevance,
    "responses": features.responses,
    "weights": features.weights,
    "curves": predictions.curves,
    "predictions": predictions.against_truth,
    "turn": trends.turn,
    "trend": trends.metrics_along,
    "scaling": trends.scaling,
}


def draw(view: View, figures: Figures) -> Iterator[Drawing]:
    """None at all where the run holds nothing to draw."""
    drawer = _DRAWERS[figures.kind]
    return drawer(view, figures.subject) if figures.subject else drawer(view)
