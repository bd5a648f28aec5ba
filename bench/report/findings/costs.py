"""What a fit costs, and how that grows along each sweep."""

import math
from collections.abc import Iterator, Sequence

from bench.report import quantities, text
from bench.report.findings.families import quickest_members
from bench.report.quantities import FIT_TIME, quoted_time
from bench.report.text import name
from bench.report.view import Sweep, View
from bench.report.view.records import Crossover, Law

TERMS = [
    "N is the number of training rows, and M that of features.",
    "A time that grows as N^2 is four times as long on twice the rows.",
]
_SWEEPS = 5


def growth(view: View) -> list[str]:
    first: dict[tuple[str, str], Sweep] = {}
    for sweep in view.sweeps:
        first.setdefault((sweep.dataset, sweep.axis), sweep)
    return [sentence for sweep in list(first.values())[:_SWEEPS] for sentence in _growth(sweep)]


def between_families(view: View) -> Iterator[str]:
    """Each family's quickest against that of the family that is quickest most often."""
    if not view.families:
        return
    quickest = [quickest_members(view, problem) for problem in view.compared]
    leaders = [next(iter(own)) for own in quickest if len(own) > 1]
    if not leaders:
        return
    cheap = max(leaders, key=leaders.count)
    for family in dict.fromkeys(view.families.values()):
        pairs = [
            (own[family].mean / own[cheap].mean, problem, own)
            for problem, own in zip(view.compared, quickest, strict=True)
            if family != cheap and {family, cheap} <= own.keys()
        ]
        if pairs:
            pairs.sort(key=lambda pair: pair[0])
            factors = dict.fromkeys(text.rounded(pair[0]) for pair in (pairs[0], pairs[-1]))
            _, problem, own = pairs[-1]
            yield (
                f"The quickest {name(family)} takes {' to '.join(factors)} times as long to fit "
                f"as the quickest {name(cheap)}: on {problem.title}, "
                f"{quoted_time(problem, own[family])} against {quoted_time(problem, own[cheap])}."
            )


def _growth(sweep: Sweep) -> Iterator[str]:
    crossovers = [row for row in sweep.crossovers if row.quantity == FIT_TIME]
    parts = [*_times_at_the_end(sweep), *_exponents(sweep), *_last_crossover(sweep, crossovers)]
    if parts:
        yield f"On {sweep.title}, {'; '.join(parts)}."


def _times_at_the_end(sweep: Sweep) -> Iterator[str]:
    for size in reversed(sweep.points):
        problem = sweep.at(size)
        if problem and (rows := problem.quickest_first()):
            ends = dict.fromkeys(quoted_time(problem, row) for row in (rows[0], rows[-1]))
            yield f"a fit at {sweep.letter} = {text.size(size)} takes {' to '.join(ends)}"
            if absent := [label for label in sweep.regressors if not problem.fits[label]]:
                yield f"{text.names(absent, 2)} did not get that far"
            return


def _exponents(sweep: Sweep) -> Iterator[str]:
    laws = [law for law in sweep.laws if law.quantity == FIT_TIME and not math.isnan(law.low)]
    laws.sort(key=lambda law: law.exponent)
    ends = dict.fromkeys(
        f"{sweep.letter}^{quantities.exponent(law)} ({name(law.regressor)}"
        + (f", where {quantities.regime(law)}" if law.regime else "")
        + f"{_growth_in_all(sweep, law)})"
        for law in laws[:1] + laws[-1:]
    )
    if ends:
        yield f"beyond a fixed overhead, time grows as {' to '.join(ends)}"
        with_a_law = {law.regressor for law in laws}
        if lawless := [label for label in sweep.regressors if label not in with_a_law]:
            yield f"no such law is shown for {text.names(lawless, 2)}"


def _growth_in_all(sweep: Sweep, law: Law) -> str:
    """As measured, where the overhead makes that much less than the exponent suggests."""
    means = sweep.means(FIT_TIME)[law.regressor]
    times = [time for size, time in means.items() if law.size_min <= size <= law.size_max]
    sizes = law.size_max / law.size_min
    if len(times) < 2 or 2 * (growth := times[-1] / times[0]) > sizes**law.exponent:
        return ""
    return f"; in all, {text.rounded(growth)}-fold for {sizes:.3g} times the {sweep.letter}"


def _last_crossover(sweep: Sweep, crossovers: Sequence[Crossover]) -> Iterator[str]:
    for row in crossovers[-1:]:
        yield (
            f"{name(row.regressor)} overtakes {name(row.overtakes)} near "
            f"{sweep.letter} = {text.rounded(row.size)}"
        )
