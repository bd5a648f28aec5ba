"""What the page shows, and in which order."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.analysis.columns import COSTS
from bench.report import features, growth, scores, text
from bench.report.figures import predictions
from bench.report.figures.features import relevance_figure, response_figure, weight_figure
from bench.report.figures.ranks import critical_differences
from bench.report.figures.scaling import scaling_figure
from bench.report.figures.sheet import Drawing
from bench.report.figures.tradeoffs import against_time
from bench.report.figures.trends import along_axes
from bench.report.overview import MOST_DRAWN, MOST_TABULATED, Overview, Problem, unswept
from bench.report.palette import Palette
from bench.report.table import Table, narrowed
from bench.report.verdicts import verdict_table

_TABULATED_DATASETS, _DRAWN_DATASETS, _SWEEPS, _CROSSOVERS = 30, 9, 8, 40
_FEATURES, _COLUMNS_JUDGED, _COLUMNS = 20, 60, 8
_PANELS_OF_A_KIND = 80
"""Datasets times regressors, where each pair gets a panel."""
_SHARED_PANELS = 16
"""Of predictions, and of response curves, which the datasets share out."""


@dataclass(frozen=True)
class Folded:
    """A table that is there for those who open it."""

    table: Table | None


Item = Table | Folded | Drawing | str | None
"""Text is a paragraph."""


def sections(overview: Overview, palette: Palette) -> dict[str, Iterator[Item]]:
    """Lazy, so that each figure can be saved and let go before the next is drawn."""
    drawn = overview.problems(_DRAWN_DATASETS)
    rivals = min(len(overview.regressors), MOST_DRAWN) or 1
    close_up = unswept(overview.problems(min(_PANELS_OF_A_KIND // rivals, _DRAWN_DATASETS)))
    return {
        "Scores": _scores(overview, len(close_up)),
        "Ranking": _ranking(overview, palette),
        "Accuracy against time": against_time(overview, drawn, palette),
        "Along each axis": along_axes(overview, drawn, palette),
        "Relevance": _relevance(close_up, palette),
        "Predictions": _predictions(close_up, palette),
        "Weights": (item for problem in close_up for item in _weights(problem, palette)),
        "Scaling": _scaling(overview, palette),
    }


def _scores(overview: Overview, in_detail: int) -> Iterator[Item]:
    problems = overview.problems(_TABULATED_DATASETS)
    if not any(problem.means for problem in problems):
        return
    yield scores.explanation(overview) + " Click a heading to sort by it."
    yield from text.left_out(len(problems), overview.datasets.size, "datasets", "results.csv")
    if in_detail < overview.datasets.size:
        yield (
            f"Relevance, predictions and weights are shown for {in_detail:,} of the "
            f"{overview.datasets.size:,} datasets."
        )
    for problem in problems:
        if problem.means:
            yield from narrowed(scores.score_table(problem, MOST_TABULATED), _COLUMNS)
            yield Folded(scores.difference_table(problem))


def _ranking(overview: Overview, palette: Palette) -> Iterator[Item]:
    yield scores.rank_table(overview, MOST_TABULATED)
    yield from critical_differences(overview, palette)


def _relevance(problems: list[Problem], palette: Palette) -> Iterator[Item]:
    for problem in problems:
        yield verdict_table(problem, _COLUMNS_JUDGED, brief=False)
        if selection := features.select(problem, _FEATURES, MOST_DRAWN):
            yield relevance_figure(problem, selection, palette)
            for column in filter(selection.has, ("effect", "native")):
                yield Folded(features.relevance_table(problem, selection, column))
        yield from response_figure(problem, _share(problems), palette)


def _predictions(problems: list[Problem], palette: Palette) -> Iterator[Item]:
    for problem in problems:
        yield from predictions.fitted_curves(problem, palette)
        yield from predictions.against_truth(problem, _share(problems), palette)
    yield from predictions.calibration(problems, palette)


def _share(problems: list[Problem]) -> int:
    """In whole rows of four."""
    return max(_SHARED_PANELS // len(problems) // 4, 1) * 4


def _weights(problem: Problem, palette: Palette) -> Iterator[Item]:
    yield from weight_figure(problem, palette)
    table = features.weight_table(problem, _FEATURES, MOST_DRAWN, deviations=True)
    yield table if features.is_about_weights(problem) else Folded(table)


def _scaling(overview: Overview, palette: Palette) -> Iterator[Item]:
    sweeps, more = growth.sweeps(overview, _SWEEPS, MOST_DRAWN)
    yield from more
    for sweep in sweeps:
        yield growth.scaling_table(sweep)
        yield from scaling_figure(sweep, palette)
    yield growth.crossover_table(growth.turning_points(sweeps, list(COSTS)), _CROSSOVERS)
