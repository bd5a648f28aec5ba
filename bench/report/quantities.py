"""How each metric and cost is named, explained and spelled: one way, wherever it appears."""

from collections.abc import Iterable

from bench.analysis.columns import COSTS, MEMORY, TIMES
from bench.contracts import Best
from bench.report import text
from bench.report.view import Problem, View
from bench.report.view.records import Law, Standing
from bench.support.messages import counted

FIT_TIME = TIMES[0]
COST_NAMES = dict(zip(COSTS, ("fit time", "predict time", "memory"), strict=True))


def heading(quantity: str) -> str:
    return COST_NAMES.get(quantity) or text.name(quantity)


def spelled(quantity: str, value: float) -> str:
    if quantity in TIMES:
        return text.duration(value)
    # Memory is measured in steps of about 0.2 MB.
    return f"{text.fixed(value, 1)} MB" if quantity == MEMORY else text.number(value)


def mean(row: Standing) -> str:
    return spelled(row.metric, row.mean)


def interval(row: Standing) -> str:
    """In the unit of the mean."""
    if row.metric == MEMORY:
        return text.interval(row.low, row.high, lambda value: text.fixed(value, 1))
    unit = 1000 if row.metric in TIMES and row.mean < 1 else 1
    return text.interval(unit * row.low, unit * row.high)


def better(best: Best) -> str:
    return f"{best}er is better" if isinstance(best, str) else f"best at {best:g}"


def with_direction(view: View, metric: str) -> str:
    return f"{text.name(metric)} ({better(view.metrics[metric]['best'])})"


def terms(view: View, metrics: Iterable[str]) -> list[str]:
    """What these metrics mean, in their authors' words."""
    summaries = {m: view.metrics[m].get("summary") for m in metrics if m in view.metrics}
    return [
        with_direction(view, metric) + (f": {text.clip(summary, 300)}" if summary else ".")
        for metric, summary in summaries.items()
    ]


def quoted_time(problem: Problem, row: Standing) -> str:
    """A time for a sentence: whose it is, and whether those fits converged."""
    owner = text.name(row.regressor)
    if stopped := problem.unconverged[row.regressor]:
        owner += f"; {stopped:,} of {counted(problem.fits[row.regressor], 'fit')} did not converge"
    return f"{mean(row)} ({owner})"


def exponent(law: Law) -> str:
    return text.fixed(law.exponent, 2)


def regime(law: Law) -> str:
    return law.regime.upper().replace(">=", "≥")
