"""What stands below a table. A row of numbers is skipped only if they sum up those above it."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from bench.contracts import Array, InputError
from bench_tables.columns import Interpreter
from bench_tables.grid import Grid
from bench_tables.head import FEWEST_ROWS, HEAD_CELLS, Profile, classify
from bench_tables.messages import count
from bench_tables.settings import NO_LINE, Settings
from bench_tables.texts import tidy

TAIL_ROWS = 100
TOTAL = (
    r"(grand |sub)?totals?( .*)?|sum|summe|(ins)?gesamt|somme|totale|totaal|итого|合計|総計|合计"
)
MEAN = r"mean|average|avg"
STATISTICS: dict[str, list[Callable[[Array], float]]] = {
    TOTAL: [np.sum, np.mean],
    MEAN: [np.mean],
    r"median": [np.median],
    r"std\.? ?(dev)?": [np.std, lambda values: float(np.std(values, ddof=1))],
    r"min(imum)?": [np.min],
    r"max(imum)?": [np.max],
    r"count": [len],
}
NOTE = re.compile(r"[*(`©※].*|#\D.*|.*:( .*)?|notes?|sources?|end|eof", re.IGNORECASE)
SENTENCE = re.compile(r"(\S+ ){4}.*")


def without_footer(grid: Grid, settings: Settings) -> Grid:
    if settings.footer == NO_LINE:
        return grid
    if settings.footer is not None and not settings.predicting:
        end = int(np.searchsorted(grid.lines, settings.footer))
        if end == 0:
            raise InputError(f"{grid.source}: `footer` is {settings.footer}, so no row is left")
    else:
        end = _footer_start(grid, settings)
    if end == len(grid.lines):
        return grid
    return without_rows_from(grid, end, repr(_label(grid, end)), settings)


def without_rows_from(grid: Grid, end: int, what: str, settings: Settings) -> Grid:
    skipped = count(len(grid.lines) - end, grid.line_word)
    remedy = "" if settings.footer or settings.predicting else "; `footer` overrides that"
    return grid.above(end).noting(
        f"Skipped {skipped} below the data, from {grid.place(end)} ({what}){remedy}."
    )


def may_end_with_a_summary(grid: Grid, settings: Settings) -> bool:
    """Whether one of the last rows, and no other of them, has a label such as "Total"."""
    rows = range(max(0, len(grid.lines) - TAIL_ROWS), len(grid.lines))
    labels = [_label(grid, row) for row in rows if settings.footer != NO_LINE]
    return any(_statistics(label) and labels.count(label) == 1 for label in labels)


def ends_with_sums(columns: Sequence[Array]) -> bool:
    """Whether the last row holds the sums of those above it, as an unlabelled total does."""
    filled = [values for values in columns if len(values) > 5 and np.nan_to_num(values[-1])]
    sums = 0
    for values in filled:
        if np.isnan(total := values[:-1].sum()):
            total = np.nansum(values[:-1])
        if abs(total - values[-1]) <= 1e-4 * abs(total) and np.count_nonzero(values) > 5:
            sums += 1
    # One sum can be chance, unless the row holds nothing else.
    return sums > len(filled) / 2 and (sums > 1 or len(columns) > 2)


def _footer_start(grid: Grid, settings: Settings) -> int:
    size = len(grid.lines)
    start = max(0, size - min(TAIL_ROWS, max(FEWEST_ROWS, HEAD_CELLS // len(grid.columns))))
    texts = [column.texts(slice(start, None)).to_pylist() for column in grid.columns]
    rows = list(zip(*texts, strict=True))
    profile = Profile.of(classify(rows, settings.missing))
    end = size
    labelled: dict[int, bool] = {}
    for row in range(len(rows) - 1, 0, -1):
        position, label = next(
            ((at, tidy(c)) for at, c in enumerate(rows[row]) if c.strip()), (0, "")
        )
        uneven = grid.lines[start + row] in grid.uneven
        sparse = not profile.wide[row] or profile.filled[row] == 1
        misplaced, is_note = bool(profile.words[row]), bool(NOTE.fullmatch(label))
        is_prose = is_note or bool(SENTENCE.fullmatch(label))
        if not profile.numbers[row]:
            # A row to predict is never dropped on a guess.
            is_aside = is_prose or (misplaced and not settings.predicting)
            if uneven or (sparse and is_aside) or (is_note and misplaced):
                end = start + row
        elif _statistics(label) and [tidy(cell) for cell in texts[position]].count(label) == 1:
            labelled[start + row] = misplaced
        elif (uneven and is_note) or (misplaced and is_prose and (uneven or sparse)):
            end = start + row
        else:
            break
    return min(end, _summary_start(grid, labelled, settings))


def _summary_start(grid: Grid, labelled: dict[int, bool], settings: Settings) -> int:
    """The first row that sums up the others, among those `labelled` like a summary.

    Each comes with whether its label stands in a column of numbers. "Max" can be a name and
    "Average" a grade, so the numbers decide. Where they do not, the user does.
    """
    if not labelled:
        return len(grid.lines)
    interpreter = Interpreter(grid.above(max(labelled) + 1), settings)
    readings = (interpreter.reading(cells) for cells in interpreter.grid.columns)
    columns = [reading.values for reading in readings if not reading.is_text]
    for row, misplaced in sorted(labelled.items()):
        label = _label(grid, row).removesuffix(":")
        agreeing = _agreeing(columns, row, _statistics(label))
        is_total = bool(re.fullmatch(TOTAL, label, re.IGNORECASE))
        is_likely = any(agreeing) if is_total else 2 * sum(agreeing) > len(agreeing)
        is_mean = bool(re.fullmatch(MEAN, label, re.IGNORECASE)) and all(agreeing)
        if is_likely and (is_total or is_mean or misplaced or row < max(labelled)):
            return row
        if (is_likely or is_total or misplaced) and not settings.predicting:
            raise InputError(
                f"{grid.source}, {grid.place(row)} ({label!r}) could be data or a summary of the "
                f"rows above. Set `footer` to {grid.lines[row]} to skip it, or to none to keep it."
            )
    return len(grid.lines)


def _statistics(label: str) -> list[Callable[[Array], float]]:
    found = (each for each in STATISTICS if re.fullmatch(f"({each}):?", label, re.IGNORECASE))
    return STATISTICS.get(next(found, ""), [])


def _agreeing(
    columns: list[Array], row: int, statistics: list[Callable[[Array], float]]
) -> list[bool]:
    """For each number in a row, whether it is such a statistic of those above, up to rounding."""
    agreeing = []
    for values in columns:
        above = values[:row][np.isfinite(values[:row])]
        if len(above) > 1 and not np.isnan(values[row]):
            exact = np.array([statistic(above) for statistic in statistics], float)
            rounded = [exact.round(digits) for digits in range(1, 6)]
            is_coarse = np.abs(exact) >= 10  # a smaller one would match a whole number by chance
            candidates = np.concatenate([exact, *rounded, exact[is_coarse].round()])
            agreeing.append(bool(np.isclose(values[row], candidates, rtol=1e-4, atol=0).any()))
    return agreeing


def _label(grid: Grid, row: int) -> str:
    return next(filter(None, (column.text(row) for column in grid.columns)), "")[:40]
