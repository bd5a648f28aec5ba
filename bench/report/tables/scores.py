"""Tables of accuracy and cost: the overview, and each dataset's scores."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from bench.analysis.columns import COSTS, MEMORY, MEMORY_NOISE, TIMES
from bench.analysis.scales import scale_of
from bench.analysis.verdicts import AS_GOOD, BEST, CANNOT_TELL
from bench.report import quantities, text
from bench.report.blocks import Column, Entry, Table
from bench.report.quantities import FIT_TIME
from bench.report.view import MOST_TABULATED, Problem, View
from bench.report.view.records import Standing
from bench.support.messages import counted

CACHED, NOISY, UNCONVERGED, PUBLISHED = "†", "~", "!", "§"
_VERDICT_MARKS = {BEST: "*", AS_GOOD: "=", CANNOT_TELL: "?"}
_MEANINGS = {
    "*": "best",
    "=": "as good",
    "?": "cannot be told from the best",
    UNCONVERGED: "some fits did not converge",
    CACHED: "measured in an earlier run",
    NOISY: "noisy timing",
    PUBLISHED: "published by others",
}
_BOLD = "Bold: not shown to be worse than the best."
FLOOR = "(the truth)"
_REPEAT = "A repeat is one draw of the data, or one split of a table into training and test rows."
NOTHING = Entry(text.EMPTY, math.nan)


def labels(regressors: Iterable[str]) -> Column:
    return "regressor", [
        Entry(label, regressor=None if label == FLOOR else label) for label in regressors
    ]


def legend(columns: Sequence[Column]) -> list[str]:
    """What the marks in these columns mean."""
    used = {mark for _, entries in columns for entry in entries for mark in entry.marks}
    meanings = [f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in used]
    return [f"{'; '.join(meanings)}."] if meanings else []


def overview(view: View, most_rows: int, most_columns: int) -> Table | None:
    """Datasets against regressors, with the longer list running down."""
    metric = view.leading_metric or next(iter(view.scored_metrics), FIT_TIME)
    problems = [problem for problem in view.compared if problem.standings(metric)]
    if len(problems) < 2:
        return _of_one(view, (problems or view.compared)[0], most_rows) if view.compared else None

    places: dict[str, list[int]] = {}
    for problem in problems:
        for place, row in enumerate(problem.standings(metric)[:MOST_TABULATED]):
            places.setdefault(row.regressor, []).append(place)
    entered = sorted(places, key=lambda label: fmean(places[label]))
    entered += dict.fromkeys(r for p in problems for r in p.regressors if r not in places)
    across = len(problems) <= min(most_columns, max(len(entered), 4))
    regressors = entered[: most_rows if across else most_columns]
    shown = problems[:most_rows]
    listed = [*regressors, *_floor(shown, metric)]
    # Variants of one dataset need not each repeat its name.
    block = shown[0].block_label
    prefix = block if all(p.title.startswith(f"{block}[") for p in shown) else ""
    scores = [
        (
            problem.title.removeprefix(prefix),
            [replace(e, interval="") for e in _scores(problem, metric, listed)],
        )
        for problem in shown
    ]
    if across:
        columns = [labels(listed), *scores]
    else:
        by_regressor = zip(*(entries for _, entries in scores), strict=True)
        columns = [("dataset", [Entry(title) for title, _ in scores])]
        columns += zip(listed, by_regressor, strict=True)

    notes = legend(columns)
    if all(problem.repeats > 1 for problem in shown) and view.main_metric:
        notes.append("The others are worse.")
    notes += rescaled(shown, metric)
    hidden = view.dataset_count - len(view.problems)
    notes += text.left_out(len(shown), len(problems) + hidden, "datasets", "standings.csv")
    if len(regressors) < len(entered):
        notes += text.left_out(len(regressors), len(view.regressors), "regressors", "standings.csv")
    is_metric = metric in view.metrics
    title = quantities.with_direction(view, metric) if is_metric else quantities.heading(metric)
    title += f" on {text.name(prefix) if prefix else 'each dataset'}"
    return Table.of(
        title, columns, notes, _terms(view, [metric], columns) + _descriptions(view, regressors)
    )


def _of_one(view: View, problem: Problem, most: int) -> Table:
    """The main metric with its verdict, and the time. A table's other metrics come later."""
    main = view.leading_metric
    shown = [*problem.regressors[:most], *_floor([problem], main)]
    metrics = [m for m in view.scored_metrics if m != main and problem.standings(m)]
    if main and problem.about.kind == "table":
        metrics = []
    columns, notes = [labels(shown), *_finished(problem, shown)], []
    if main and problem.standings(main):
        scores = [replace(entry, marks="") for entry in _scores(problem, main, shown)]
        columns.append((main, scores))
        if problem.repeats > 1:
            verdicts = {row.regressor: row.verdict for row in problem.standings(main)}
            columns.append(("verdict", [Entry(verdicts.get(label, "")) for label in shown]))
            score = quantities.with_direction(view, main)
            score = (
                f"{score} over all the test rows"
                if problem.about.kind == "table"
                else f"Mean {score}"
            )
            notes.append(f"{score}, with its 95% interval.")
    for quantity in [FIT_TIME, *metrics] if main else [*metrics, FIT_TIME]:
        entries = [replace(entry, interval="") for entry in _scores(problem, quantity, shown)]
        if quantity == FIT_TIME:  # one verdict is enough here, and it is on accuracy
            entries = [replace(e, marks=e.marks.lstrip("*=?"), strong=False) for e in entries]
        columns.append((quantities.heading(quantity), entries))
    notes += legend(columns)
    notes += text.left_out(len(shown), len(problem.entered), "regressors", "standings.csv")
    terms = _terms(view, [*filter(None, [main]), *metrics], columns) + _descriptions(view, shown)
    return Table.of(f"{problem.title}: {shape(problem)}", columns, notes, terms)


def scores(view: View, problem: Problem) -> Table:
    shown = [*problem.regressors, *_floor([problem], view.main_metric)]
    metrics = [metric for metric in view.scored_metrics if problem.standings(metric)]
    columns = [labels(shown), *_finished(problem, shown)]
    columns += [(metric, _scores(problem, metric, shown)) for metric in metrics]
    machines = list(dict.fromkeys(each for cost in COSTS for each in problem.by_hardware(cost)))
    for cost in COSTS:
        for hardware, rows in problem.by_hardware(cost).items():
            number = f" ({machines.index(hardware) + 1})" if len(machines) > 1 else ""
            columns.append((quantities.heading(cost) + number, _entries(problem, rows, shown)))

    means = "Over all the test rows" if problem.about.kind == "table" else "Means"
    notes = [f"{means}, with 95% intervals."] if problem.repeats > 1 else []
    notes += legend(columns)
    if not problem.cells["timed"].all():
        notes.append("Each fit was timed only once, so times are rough.")
    if guessers := [row.regressor for row in problem.standings(FIT_TIME) if row.guesses]:
        notes.append(f"As a mere guess, {text.names(guessers)} does not compete on cost.")
    if len(machines) > 1:
        notes += [f"({number}) on {hardware}." for number, hardware in enumerate(machines, 1)]
    notes += rescaled([problem], *metrics)
    notes += text.left_out(len(shown), len(problem.entered), "regressors", "standings.csv")
    title = f"{problem.title}: {shape(problem)}"
    return Table.of(title, columns, notes, _terms(view, metrics, columns))


def against_the_best(view: View, problem: Problem) -> Table | None:
    """The ratios behind the main metric's verdicts."""
    rows = problem.standings(view.main_metric)[:MOST_TABULATED]
    if len(rows) < 2 or problem.repeats < 2 or all(math.isnan(row.ratio) for row in rows):
        return None
    ratios = [
        Entry(text.number(row.ratio), row.ratio, text.interval(*ends), ends=ends)
        for row in rows
        for ends in [(row.ratio_low, row.ratio_high)]
    ]
    columns: list[Column] = [
        labels(row.regressor for row in rows),
        ("times the best's", ratios),
        ("verdict", [Entry(row.verdict) for row in rows]),
        ("failed", [Entry(str(row.failed), row.failed) for row in rows]),
    ]
    title = f"{problem.title}: {text.name(rows[0].metric)} as a ratio to the best"
    note = "The typical ratio on the same rows, with 95% intervals that hold all at once."
    return Table.of(title, columns, [note], folded=True)


def counted_range(low: int, high: int, noun: str) -> str:
    """As in "3 to 10 repeats", or "3 repeats" where the two are equal."""
    return (f"{low:,} to " if low < high else "") + counted(high, noun)


def shape(problem: Problem) -> str:
    parts = []
    for column, noun in (("n", "training row"), ("m", "feature")):
        if len(sizes := problem.cells[column].dropna()):
            low, high = int(sizes.min()), int(sizes.max())
            parts.append(counted_range(low, high, noun))
    if len(problem.run.info.threads) > 1:
        parts.append(counted(problem.cells["threads"].iloc[0], "thread"))
    return ", ".join([*parts, counted(problem.repeats, "repeat")])


def _floor(problems: Sequence[Problem], metric: str | None) -> list[str]:
    return [FLOOR] if metric and any(p.floor(metric) is not None for p in problems) else []


def _finished(problem: Problem, shown: Sequence[str]) -> list[Column]:
    """A column only where some repeat failed."""
    if problem.fits.total() == len(problem.cells):
        return []
    tried, done = problem.cells["regressor"].value_counts(), problem.fits
    return [("ok", [Entry(f"{done[label]}/{tried.get(label, 0)}", done[label]) for label in shown])]


def _scores(problem: Problem, quantity: str, shown: Sequence[str]) -> list[Entry]:
    return _entries(problem, problem.standings(quantity), shown)


def _entries(problem: Problem, rows: Sequence[Standing], shown: Sequence[str]) -> list[Entry]:
    flags = {PUBLISHED: problem.published}
    if rows and rows[0].metric == FIT_TIME:
        flags[UNCONVERGED] = set(problem.unconverged)
    if rows and rows[0].metric in TIMES:
        flags[NOISY] = problem.flagged("noisy")
    if rows and rows[0].metric in COSTS:
        flags[CACHED] = problem.flagged("cached")
    entries = {}
    if rows and (floor := problem.floor(rows[0].metric)) is not None:
        entries[FLOOR] = Entry(text.number(floor), floor)
    for row in (row for row in rows if row.regressor in shown):
        if not row.count:
            entries[row.regressor] = Entry(problem.statuses[row.regressor], math.nan)
            continue
        # Memory has no finer steps than those that are shown.
        looks_best = row.metric == MEMORY and quantities.mean(row) == quantities.mean(rows[0])
        verdict = BEST if row.rank == rows[0].rank or (looks_best and row.verdict) else row.verdict
        # One repeat can tell nobody from anybody, and a lone entrant beats nobody.
        if sum(bool(r.verdict) for r in rows) < 2 or (problem.repeats < 2 and verdict != BEST):
            verdict = ""
        marks = [_VERDICT_MARKS.get(verdict, ""), *(f for f in flags if row.regressor in flags[f])]
        entries[row.regressor] = Entry(
            quantities.mean(row),
            row.mean,
            quantities.interval(row),
            "".join(marks),
            strong=verdict in _VERDICT_MARKS,
            ends=(row.low, row.high),
        )
    return [entries.get(label, NOTHING) for label in shown]


def rescaled(problems: Iterable[Problem], *metrics: str) -> list[str]:
    return [
        f"The errors of {problem.title} are multiplied by {factor:g}, to be comparable."
        for problem in problems
        for factor in {problem.factor(metric) for metric in metrics} - {1}
    ]


def _terms(view: View, metrics: Sequence[str], columns: Sequence[Column]) -> list[str]:
    terms = quantities.terms(view, metrics)
    entries = [entry for _, own in columns for entry in own]
    if any(entry.text == AS_GOOD or "=" in entry.marks for entry in entries):
        terms.append(_as_good(view, metrics, any(heading == "memory" for heading, _ in columns)))
    if any(entry.strong for entry in entries):
        # One repeat can tell nobody from anybody, so only the best is bold there.
        terms.append(_BOLD if any(p.repeats > 1 for p in view.problems) else "Bold: the best.")
    if any(entry.text == FLOOR for entry in entries) or FLOOR in dict(columns):
        terms.append(f"{FLOOR} is the distribution that the data was drawn from.")
    if any(entry.text == CANNOT_TELL for entry in entries):
        terms.append("Cannot tell: the gap to the best may be chance.")
    if any(entry.text == text.EMPTY for entry in entries):
        terms.append("A dash: it was not run there, or the metric does not apply.")
    return [*terms, _REPEAT] if any(entry.interval for entry in entries) else terms


def _as_good(view: View, metrics: Sequence[str], with_memory: bool) -> str:
    shown = [m for m in metrics if m in view.metrics and view.metrics[m]["ranked"]]
    margins = {m: scale_of(m, view.run.results[m], view.metrics).margin for m in shown}
    others = [f"{margin:.2g} for {text.name(m)}" for m, margin in margins.items() if margin]
    others += [f"{MEMORY_NOISE:g} MB for memory"] if with_memory else []
    return (
        f"As good: shown to be within 2% of the best{'; or ' * bool(others)}{text.listed(others)}."
    )


def _descriptions(view: View, regressors: Sequence[str]) -> list[str]:
    """What the suite says of them. A grid's variants share their block's words."""
    blocks = {
        view.info.regressors[label].block: label for label in reversed(regressors) if label != FLOOR
    }
    said = ((label, view.info.suite.regressors[k].description) for k, label in blocks.items())
    return [f"{text.name(label)}: {words}" for label, words in said if words][::-1]
