"""What a run shows, and in which order: the answer first, then the details.

To add a part, write a function that gives its blocks, and name it in `sections`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from bench.analysis.relevance import GROUP_MATTERS, MATTERS
from bench.report import provenance, text
from bench.report.blocks import Block, Code, FigureKind, Figures, Section, Sentences, Table
from bench.report.findings import advice, cautions, findings
from bench.report.tables import across, scaling, scores
from bench.report.tables import features as feature_tables
from bench.report.view import Problem, View, features, trends
from bench.report.view.run import MOST_DRAWN_DATASETS
from bench.support.messages import counted

_FAILURES, _NOTES, _LOG_CHARACTERS = 40, 100, 6000
_RANKED_ROWS = 16
_CLOSE_UP: list[FigureKind] = ["curves", "predictions", "responses", "relevance", "weights"]


@dataclass(frozen=True)
class Opening:
    """All of the terminal's summary, and what the page shows unfolded."""

    title: str
    introduction: Sequence[str]
    answer: Sentences
    overview: Table | None
    findings: Sequence[Sentences]
    commands: Sequence[Code]
    tabulated: Sentences | None = None
    """Of the findings, those that the overview shows too."""


def opening(view: View, most_rows: int, most_columns: int) -> Opening:
    """The bounds are those of the overview table."""
    found, description = findings(view), view.info.suite.description
    title, introduction = text.name(view.info.name), [description] if description else []
    if not view.run.has_results:
        return Opening(title, introduction, found.answer, None, found.topics, [])
    if metric := _ranked_by(view):
        overview = across.ranking(view, metric, max(most_rows, _RANKED_ROWS))
    else:
        overview = scores.overview(view, most_rows, most_columns)
    commands = advice.next_commands(view)
    return Opening(
        title, introduction, found.answer, overview, found.topics, commands, found.tabulated
    )


def _ranked_by(view: View) -> str | None:
    """The overview's metric, where the datasets are so many that their ranking is the answer."""
    metric = view.leading_metric
    if metric and view.ranking(metric) and view.run.leagues[metric].is_testable:
        return metric
    return None


def first_figure(view: View) -> Figures | None:
    """The one that best shows the answer."""
    if not (view.run.has_results and view.compared):
        return None
    if metric := _ranked_by(view):
        return Figures("ranks", metric)
    first = view.compared[0]
    if view.dataset_count == 1:
        judged = features.judged_columns(first)
        found = judged and judged[0].verdict in (MATTERS, GROUP_MATTERS)
        if found and not advice.has_no_signal(first):
            return Figures("columns", first)
        if any(details.line for details in first.details.values()):
            return Figures("curves", first)
    for trend in view.trends:
        if view.leading_metric and not trend.steps[0].problem.is_swept:
            return Figures("turn" if len(view.scored_metrics) > 1 else "trend", trend)
    if view.is_all_swept and view.sweeps:
        return Figures("scaling", view.sweeps[0])
    return Figures("standings")


def sections(view: View) -> list[Section]:
    if not view.run.has_results:
        return [provenance.section(view)]
    found = [
        _across_datasets(view),
        *(_datasets(view, title, problems) for title, problems in _by_heading(view).items()),
        _failures(view),
        _notes(view),
        provenance.section(view),
    ]
    return [section for section in found if section.blocks]


def _section(title: str, gist: str, blocks: Iterable[Block | None]) -> Section:
    """A term is explained under the first table that uses it."""
    kept: list[Block] = []
    explained: set[str] = set()
    for block in filter(None, blocks):
        if isinstance(block, Table) and not block.folded:
            block = replace(block, terms=[term for term in block.terms if term not in explained])
            explained.update(block.terms)
        kept.append(block)
    return Section(title, gist, kept)


def _by_heading(view: View) -> dict[str, list[Problem]]:
    """Each dataset has its own, but those along an axis share their block's."""
    on_an_axis = {trend.block_label for trend in view.trends}
    found: dict[str, list[Problem]] = {}
    for problem in view.problems:
        if problem.fits:
            shared = problem.block_label in on_an_axis
            found.setdefault(problem.block_label if shared else problem.dataset, []).append(problem)
    return found


def _datasets(view: View, title: str, problems: Sequence[Problem]) -> Section:
    block = problems[0].block
    blocks: list[Block | None] = [
        Figures("trend", trend) for trend in view.trends if trend.block_label == title
    ]
    for problem in problems:
        blocks += _dataset(view, problem)
    return _section(text.name(title), block.description or "", blocks)


def _on(topic: str, table: Table | None) -> Table | None:
    return table and replace(table, topic=topic)


def _dataset(view: View, problem: Problem) -> Iterator[Block | None]:
    yield _on("all scores", scores.scores(view, problem))
    is_close_up = problem in view.close_ups
    if is_close_up:
        yield _on("the columns that matter", feature_tables.verdicts(problem))
    if problem in view.problems[:MOST_DRAWN_DATASETS]:
        yield from (Figures("trend", trend) for trend in trends.regressor_trends(problem))
    if is_close_up:
        yield from (Figures(kind, problem) for kind in _CLOSE_UP)
    elif problem.block_label not in {trend.block_label for trend in view.trends}:
        yield f"Single fits are drawn for only {counted(len(view.close_ups), 'dataset')}."
    if view.dataset_count == 1:
        yield from _figures_of_all_datasets()
    if is_close_up:
        yield _on("weights", feature_tables.weights(problem))
        yield from (_on("relevance", table) for table in feature_tables.relevance(problem))
    yield _on("ratios to the best", scores.against_the_best(view, problem))
    for sweep in view.sweeps:
        if sweep.dataset == problem.dataset:
            yield _on("scaling laws", scaling.exponents(sweep))
            yield _on("crossovers", scaling.crossovers(sweep))
            yield Figures("scaling", sweep)


def _figures_of_all_datasets() -> list[Figures]:
    return [Figures("against time"), Figures("calibration"), Figures("threads")]


def _across_datasets(view: View) -> Section:
    blocks: list[Block | None] = []
    if view.dataset_count > 1 and view.compared:
        for metric in view.scored_metrics:
            blocks.append(_on("each metric by dataset", across.by_dataset(view, metric)))
            if metric != _ranked_by(view):  # whose ranking is the overview
                blocks.append(_on("mean ranks", across.ranking(view, metric)))
            blocks.append(_on("tests of each pair", across.pair_tests(view, metric)))
            blocks.append(Figures("ranks", metric))
            blocks += [Figures("relative", metric)] if metric == view.main_metric else []
        blocks += _figures_of_all_datasets()
    blocks += text.left_out(len(view.sweeps), view.sweep_count, "sweeps", "scaling.csv")
    return _section("Across datasets", "", blocks)


def _failures(view: View) -> Section:
    kinds, more = cautions.kinds_of_failure(view, _FAILURES)
    blocks: list[Block] = []
    for kind in kinds:
        blocks.append(kind.sentence)
        if kind.logged_cell is not None:
            log = view.run.log(kind.logged_cell)[-_LOG_CHARACTERS:]
            blocks.append(Code("The log", log, folded=True))
    return _section("Failures", "Cells without a result, and their logs.", [*blocks, *more])


def _notes(view: View) -> Section:
    """Only where the findings have no room for them all."""
    notes = cautions.on_the_data(view, _NOTES)
    blocks = [] if notes == cautions.on_the_data(view) else [Sentences("The data", notes)]
    return _section("Notes", "How the data was read and split.", blocks)
