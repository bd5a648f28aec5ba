"""How fit time grows along each sweep."""

import math
from collections.abc import Iterator

from bench.analysis.columns import TIMES
from bench.support.messages import counted
from bench.report import growth, text
from bench.report.overview import MOST_DRAWN, Overview, Row
from bench.report.text import name

_SWEEPS = 4


def growth_of_cost(overview: Overview) -> Iterator[str]:
    for sweep in growth.sweeps(overview, _SWEEPS, MOST_DRAWN)[0]:
        among = f" among its first {MOST_DRAWN} regressors" * (sweep.total > MOST_DRAWN)
        parts = [*_times_at_the_end(sweep), *_exponents(sweep)]
        turns = [row for _, row in growth.turning_points([sweep], [TIMES[0]])]
        parts += [growth.overtaking(sweep, row) for row in turns[-1:]]
        if len(turns) > 1:
            parts[-1] += f", the last of {len(turns)} crossovers"
        if parts:
            yield f"On {sweep.place}{among}, {'; '.join(parts)}."


def _times_at_the_end(sweep: growth.Sweep) -> Iterator[str]:
    measured = sweep.measured(TIMES[0])
    largest = max((row.size for row in measured), default=0)
    last = sorted((row for row in measured if row.size == largest), key=lambda row: row.cost)
    if ends := [
        f"{text.number(1000 * row.cost)} ms ({name(row.regressor)})" for row in _ends(last)
    ]:
        absent = len(sweep.regressors) - len(last)
        rest = f", with no time for {counted(absent, 'other')}" * bool(absent)
        yield f"a fit at {sweep.letter} = {text.size(largest)} takes {' to '.join(ends)}{rest}"


def _exponents(sweep: growth.Sweep) -> Iterator[str]:
    laws = [law for law in sweep.laws if law.quantity == TIMES[0] and not math.isnan(law.low)]
    ends = [
        f"{growth.exponent(law)} for {name(law.regressor)}"
        + (f" where {growth.regime(law)}" if law.regime else "")
        for law in _ends(sorted(laws, key=lambda law: law.exponent))
    ]
    if ends:
        lawless = len(sweep.regressors) - len({law.regressor for law in laws})
        rest = f", and is withheld for {lawless:,} more" * bool(lawless)
        value = f"runs from {' to '.join(ends)}" if ends[1:] else f"is {ends[0]}"
        yield f"the exponent of {sweep.letter} {value}{rest}"


def _ends(ordered: list[Row]) -> list[Row]:
    return ordered[:1] + ordered[1:][-1:]
