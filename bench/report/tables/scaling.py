"""Tables of how cost grows with N and M, and of where one regressor overtakes another."""

import math
from functools import partial
from string import ascii_lowercase

from bench.report import quantities, text
from bench.report.blocks import Column, Entry, Table
from bench.report.findings.costs import TERMS
from bench.report.quantities import COST_NAMES, FIT_TIME
from bench.report.tables.scores import CACHED, NOISY, NOTHING, UNCONVERGED, labels, legend
from bench.report.view import Sweep
from bench.report.view.records import Law

_MOST_CROSSOVERS = 40


def exponents(sweep: Sweep) -> Table:
    series: dict[tuple[str, str], dict[str, Law]] = {}
    for law in sweep.laws:
        series.setdefault((law.regressor, quantities.regime(law)), {})[law.quantity] = law
    names = [
        Entry(", ".join(filter(None, [label, side])), marks=_marks(sweep, label), regressor=label)
        for label, side in series
    ]
    columns: list[Column] = [("regressor", names)]
    letters: dict[str, str] = {}
    for quantity, header in COST_NAMES.items():
        columns.append((header, [_exponent(own.get(quantity), letters) for own in series.values()]))
    firsts = [next(iter(own.values())) for own in series.values()]
    columns.append((f"{sweep.letter} fitted", [_change(w.size_min, w.size_max) for w in firsts]))
    columns.append(("fit time there", [_times(sweep, law) for law in firsts]))
    iterations = [_change(law.iterations_first, law.iterations_last) for law in firsts]
    if any(entry != NOTHING for entry in iterations):
        columns.append(("iterations", iterations))

    notes = ["With 95% intervals.", *legend(columns[:1])]
    notes += [f"({letter}) {remark}." for remark, letter in letters.items()]
    notes += dict.fromkeys(
        f"{text.name(law.regressor)}: {law.limit} at {sweep.letter} = "
        f"{text.size(law.limit_size)}; only smaller sizes count."
        for law in firsts
        if law.limit
    )
    notes += text.left_out(len(sweep.regressors), sweep.total, "regressors", "scaling.csv")
    return Table.of(f"{sweep.title}: exponents of {sweep.letter}", columns, notes, TERMS)


def _marks(sweep: Sweep, regressor: str) -> str:
    cells = sweep.cells[sweep.cells["regressor"] == regressor]
    flags = {UNCONVERGED: ~cells["converged"], CACHED: cells["cached"], NOISY: cells["noisy"]}
    return "".join(mark for mark, flag in flags.items() if flag.any())


def _exponent(law: Law | None, letters: dict[str, str]) -> Entry:
    """Each remark on it gets a letter. Regimes and limits are shown in their own ways."""
    if law is None:
        return NOTHING
    own = ""
    for remark in filter(None, law.note.split("; ")):
        is_limit = law.limit and remark.startswith(law.limit)
        if not (is_limit or (law.regime and "regime" in remark)):
            own += letters.setdefault(remark, ascii_lowercase[len(letters) % 26])
    interval = text.interval(law.low, law.high, partial(text.fixed, decimals=2))
    return Entry(quantities.exponent(law), law.exponent, interval, own, ends=(law.low, law.high))


def _change(first: float, last: float) -> Entry:
    if math.isnan(first) or math.isnan(last):
        return NOTHING
    return Entry(f"{text.size(first)} → {text.size(last)}", last)


def _times(sweep: Sweep, law: Law) -> Entry:
    ends = [
        row
        for size in (law.size_min, law.size_max)
        if (problem := sweep.at(size))
        for row in problem.by_hardware(FIT_TIME).get(sweep.hardware, [])
        if row.regressor == law.regressor
    ]
    return Entry(" → ".join(map(quantities.mean, ends)), ends[-1].mean) if ends else NOTHING


def crossovers(sweep: Sweep) -> Table | None:
    rows = sweep.crossovers[:_MOST_CROSSOVERS]
    if not rows:
        return None
    sizes = [
        Entry(text.rounded(row.size), row.size, text.interval(*ends, text.size), ends=ends)
        for row in rows
        for ends in [(row.low, row.high)]
    ]
    columns: list[Column] = [
        labels(row.regressor for row in rows),
        ("gets cheaper than", labels(row.overtakes for row in rows)[1]),
        ("in", [Entry(COST_NAMES[row.quantity]) for row in rows]),
        (f"near {sweep.letter} =", sizes),
    ]
    notes = ["In brackets, the measured sizes at which each was clearly the cheaper."]
    notes += text.left_out(len(rows), len(sweep.crossovers), "crossovers", "analysis.crossovers")
    return Table.of(f"{sweep.title}: crossovers in {sweep.letter}", columns, notes, folded=True)
