"""Tables of how cost grows with N and M, and of where one regressor overtakes another."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

import pandas as pd

from bench.analysis.columns import COSTS, TIMES
from bench.analysis.scaling import crossovers
from bench.analysis.sweeps import is_swept, sweep_costs
from bench.report import text
from bench.report.overview import Overview, Row, rows
from bench.report.scores import CACHED, NOISY
from bench.report.table import Column, Entry, Table, from_columns, regressor_entry

COST_NAMES = dict(zip(COSTS, ("fit time", "predict time", "memory"), strict=True))
_KEY = ["dataset", "axis", "threads", "hardware"]


@dataclass(frozen=True)
class Sweep:
    """One dataset's laws along one axis, at one thread count on one kind of machine."""

    dataset: str
    axis: str
    threads: int
    hardware: str
    place: str
    """The dataset, and whatever else sets this sweep apart from the others along its axis."""
    laws: list[Row]
    cells: pd.DataFrame
    regressors: list[str]
    total: int
    """How many regressors it has, shown or not."""

    @property
    def letter(self) -> str:
        return self.axis.upper()

    def measured(self, quantity: str) -> list[Row]:
        """The rows of `sweep_costs` that have a cost."""
        return [
            row
            for row in rows(sweep_costs(self.cells, quantity))
            if (row.axis, row.hardware) == (self.axis, self.hardware) and row.repeats
        ]


def sweeps(overview: Overview, most: int, regressors: int) -> tuple[list[Sweep], list[str]]:
    """The first sweeps, and a note on any that are left out."""
    if not is_swept(overview.results):
        return [], []
    scaling, results = overview.run.scaling, overview.results
    # A column that is empty throughout is read as numbers.
    scaling = scaling.assign(**{c: "" for c in ("regime", "limit") if scaling[c].isna().all()})
    keys = scaling[_KEY].drop_duplicates()
    by_threads, by_hardware = (keys[name].nunique() > 1 for name in ("threads", "hardware"))
    first = keys.sort_values("threads", kind="stable").head(most)
    order = {label: i for i, label in enumerate(results["dataset"].unique())}
    found = []
    for key in sorted(rows(first), key=lambda key: (order[key.dataset], key.axis != "n")):
        laws = scaling[(scaling[_KEY] == list(key)).all(axis=1)]
        labels = list(laws["regressor"].unique())
        shown = labels[:regressors]
        on_axis = [sweep for sweep in results["sweep"].unique() if key.axis in sweep.split()]
        cells = results[(results["dataset"] == key.dataset) & (results["threads"] == key.threads)]
        cells = cells[cells["sweep"].isin(on_axis) & cells["regressor"].isin(shown)]
        apart = [f"threads={key.threads}"] * by_threads + [key.hardware] * by_hardware
        place = text.name(key.dataset) + (f" ({', '.join(apart)})" if apart else "")
        own = rows(laws[laws["regressor"].isin(shown)])
        found.append(
            Sweep(
                **key._asdict(),
                place=place,
                laws=own,
                cells=cells,
                regressors=shown,
                total=len(labels),
            )
        )
    return found, text.left_out(len(found), len(keys), "sweeps", "scaling.csv")


def regime(law: Row) -> str:
    return str(law.regime).upper().replace(">=", "≥")


def exponent(law: Row) -> str:
    return text.span(law.exponent, law.low, law.high, 2)


def bound(law: Row) -> str:
    return f"{law.limit} at {law.axis.upper()} = {text.size(law.limit_size)}" if law.limit else ""


def scaling_table(sweep: Sweep) -> Table:
    series: dict[tuple[str, str], dict[str, Row]] = {}
    for law in sweep.laws:
        series.setdefault((law.regressor, regime(law)), {})[law.quantity] = law
    cached, noisy = (set(sweep.cells["regressor"][sweep.cells[c]]) for c in ("cached", "noisy"))
    labels = [
        Entry(
            ", ".join(filter(None, [label, side])),
            mark=CACHED * (label in cached) + NOISY * (label in noisy),
            regressor=label,
        )
        for label, side in series
    ]
    columns: list[Column] = [("regressor", labels)]
    letters: dict[str, str] = {}
    for quantity, header in COST_NAMES.items():
        columns.append((header, [_law(own.get(quantity), letters) for own in series.values()]))
    firsts = [next(iter(own.values())) for own in series.values()]
    seconds = {(row.regressor, row.size): row.cost for row in sweep.measured(TIMES[0])}
    sizes = [(law.size_min, law.size_max) for law in firsts]
    times = [
        [1000 * seconds.get((law.regressor, size), math.nan) for size in ends]
        for law, ends in zip(firsts, sizes, strict=True)
    ]
    columns.append((f"{sweep.letter} fitted", [_change(ends, text.size) for ends in sizes]))
    columns.append(("median fit ms", [_change(ends, text.number) for ends in times]))
    iterations = [_change((law.iterations_first, law.iterations_last), text.size) for law in firsts]
    if any(entry.text for entry in iterations):
        columns.append(("iterations", iterations))
    notes = [f"({letter}) {remark}" for remark, letter in letters.items()]
    limits = {law.regressor: bound(law) for law in firsts if law.limit}
    notes += [
        f"{text.name(label)}: {limit}; only smaller sizes count." for label, limit in limits.items()
    ]
    notes += text.left_out(len(sweep.regressors), sweep.total, "regressors", "scaling.csv")
    title = f"{sweep.place}: exponents of {sweep.letter}, with 95% intervals"
    return replace(from_columns(title, columns, notes), together=len(columns) - 1 - len(COSTS))


def _law(law: Row | None, letters: dict[str, str]) -> Entry:
    """Each remark on it gets a letter. Regimes and limits are shown in their own ways."""
    if law is None:
        return Entry(text.EMPTY, math.nan)
    own = ""
    for remark in filter(None, law.note.split("; ")):
        if not (
            (law.limit and remark.startswith(law.limit)) or (law.regime and "regime" in remark)
        ):
            own += letters.setdefault(remark, ascii_lowercase[len(letters) % 26])
    return Entry(exponent(law), law.exponent, own)


def _change(ends: Sequence[float], spell: Callable[[float], str]) -> Entry:
    known = not any(map(math.isnan, ends))
    return Entry(" → ".join(map(spell, ends)) if known else "", ends[1])


def turning_points(found: list[Sweep], quantities: list[str]) -> list[tuple[Sweep, Row]]:
    return [
        (sweep, row)
        for sweep in found
        for row in sorted(rows(crossovers(sweep.cells)), key=lambda row: row.size)
        if (row.axis, row.hardware) == (sweep.axis, sweep.hardware) and row.quantity in quantities
    ]


def crossover_table(turns: list[tuple[Sweep, Row]], most: int) -> Table | None:
    body = [
        [
            regressor_entry(row.regressor),
            regressor_entry(row.overtakes),
            Entry(COST_NAMES[row.quantity]),
            Entry(sweep.place),
            Entry(_overtaking_size(sweep, row), row.size),
        ]
        for sweep, row in turns[:most]
    ]
    headers = ["regressor", "gets cheaper than", "in", "on", "near"]
    notes = [f"{len(turns) - most:,} more are left out."] * (len(turns) > most)
    return Table("Crossovers", headers, body, notes) if body else None


def overtaking(sweep: Sweep, row: Row) -> str:
    pair = f"{text.name(row.regressor)} overtakes {text.name(row.overtakes)}"
    return f"{pair} near {_overtaking_size(sweep, row)}"


def _overtaking_size(sweep: Sweep, row: Row) -> str:
    rounded = float(f"{row.size:.2g}")
    return f"{sweep.letter} = {text.size(rounded)} ({text.size(row.low)}–{text.size(row.high)})"
