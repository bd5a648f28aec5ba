"""Which regressor to use, and how good its predictions are."""

import shlex
from collections.abc import Mapping

from bench.analysis.signal import NO, YES
from bench.analysis.standings import deciding_metric
from bench.analysis.verdicts import CANNOT_TELL
from bench.report import quantities, text
from bench.report.blocks import Code
from bench.report.findings import lessons
from bench.report.quantities import FIT_TIME
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Recommendation, Signal
from bench.support.messages import counted

_NAMED_REGRESSORS, _NAMED_DATASETS = 5, 3


def what_to_use(view: View) -> list[str]:
    metric = view.main_metric
    if metric is None:
        return lessons.over_and_underfitting(view) or lessons.extremes(view)
    if metric != deciding_metric(view.metrics):
        return _leaders(view, metric)
    if view.dataset_count == 1:
        return _on_one_dataset(view, view.compared[0], metric)

    set_aside = {p.dataset for p in view.problems if p not in view.compared or p.block.reference}
    hopeless = [problem for problem in view.compared if has_no_signal(problem)]
    set_aside |= {problem.dataset for problem in hopeless}
    choices = {
        dataset: _with_family(view, advice.regressor)
        for dataset, advice in view.recommended.items()
        if dataset not in set_aside
    }
    use = "Use" if view.leading_metric == metric else "To predict, use"
    if view.is_all_swept:
        use = "At the largest sizes, use"
    sentences = [f"{use} {_on_which(choices)}."] if choices else []
    if hopeless:
        places = text.places(problem.dataset for problem in hopeless)
        sentences.append(f"On {places}, nothing is shown to beat guessing the average.")
    return sentences


def has_no_signal(problem: Problem) -> bool:
    """Whether even the most accurate on a table is not shown to beat the training mean."""
    signal = problem.signals.get(problem.best) if problem.about.kind == "table" else None
    return signal is not None and signal.verdict == NO


def next_commands(view: View) -> list[Code]:
    """For a run on tables that has something to predict with."""
    tables = all(about.kind == "table" for about in view.info.datasets.values())
    if not (tables and view.recommended) or all(has_no_signal(p) for p in view.compared):
        return []
    folder, which = shlex.quote(view.folder), " --dataset LABEL" if view.dataset_count > 1 else ""
    return [
        Code("To predict new rows", f"python -m bench predict {folder} NEW_TABLE{which}"),
        Code("To keep the model", f"python -m bench export {folder} --out FILE{which}"),
    ]


def _on_one_dataset(view: View, problem: Problem, metric: str) -> list[str]:
    advice = view.recommended[problem.dataset]
    signal = problem.signals.get(advice.regressor) if problem.about.kind == "table" else None
    target = name(problem.about.target)
    if has_no_signal(problem):
        best = problem.signals[problem.best]
        if problem.about.split == "time" and best.low > 0:
            return [
                f"No regressor is shown to predict {target} better than guessing its average over "
                "the latest training rows, which needs none of the columns."
            ]
        return [
            f"No regressor is shown to predict {target} better than guessing its average.",
            f"The most accurate, {name(problem.best)}, is {_typical_error(best)}",
        ]
    sentences = [f"Use {_with_family(view, advice.regressor)}: {_why(problem, advice, metric)}."]
    if signal:
        sentences.append(f"Its predictions of {target} are {_typical_error(signal)}")
    if signal and signal.verdict == YES:
        sentences.append(
            f"So it explains {text.percent(signal.skill)} of how {target} varies "
            f"(95% interval: {text.percent(max(signal.low, 0))} to {text.percent(signal.high)})."
        )
    if signal:
        sentences.append(_on_intervals(problem, advice.regressor))
    return sentences


def _on_intervals(problem: Problem, regressor: str) -> str:
    if own := problem.standing("coverage95", regressor):
        return (
            f"Its own 95% intervals held {own.mean:.1%} of unseen rows; `predict` widens them "
            "where they fall short."
        )
    return "`predict` sets 95% intervals from its errors on held-out rows, and says how they held."


def _typical_error(signal: Signal) -> str:
    return (
        f"typically off by {text.number(signal.rmse)} on rows that it has not seen, against "
        f"{text.number(signal.baseline_rmse)} for guessing the average (root mean squared errors)."
    )


def _why(problem: Problem, advice: Recommendation, metric: str) -> str:
    if advice.regressor != advice.most_accurate:
        return (
            f"it is within 2% of the most accurate, {name(advice.most_accurate)}, "
            f"and {text.rounded(advice.times_cheaper)} times as quick"
        )
    leader, *rivals = (row for row in problem.standings(metric) if row.count)
    if not rivals:
        return f"it alone has a score ({name(metric)} {quantities.mean(leader)})"
    if any(row.failed > leader.failed for row in rivals):
        return "it is the most accurate of those that failed least often"
    if rivals[0].rank == leader.rank:
        return "none is more accurate"
    reason = f"it is the most accurate of the {len(rivals) + 1:,} tried"
    # One that is not shown to beat guessing the average is no rival to speak of.
    idle = {label for label, signal in problem.signals.items() if signal.verdict == NO}
    close = [
        row.regressor for row in rivals if row.verdict == CANNOT_TELL and row.regressor not in idle
    ]
    if close and problem.repeats > 1:
        reason += f", though {names(close, 2)} may be as good"
    return reason


def _leaders(view: View, metric: str) -> list[str]:
    """Where no metric scores plain predictions, as when solvers are compared."""
    leaders = {
        p.title: name(rows[0].regressor) for p in view.compared if (rows := p.standings(metric))
    }
    sentences = [f"By {name(metric)}, the best is {_on_which(leaders)}."] if leaders else []
    last = view.compared[-1]
    quickest = [row.regressor for row in last.quickest_first()[:1]]
    trades = [
        f"{quantities.mean(score)} in {quantities.quoted_time(last, time)}"
        for label in dict.fromkeys([last.best, *quickest])
        if (score := last.standing(metric, label)) and (time := last.standing(FIT_TIME, label))
    ]
    if len(trades) == 2:
        sentences.append(
            f"On {last.title}, the best scores {trades[0]}; the quickest, {trades[1]}."
        )
    return sentences


def _with_family(view: View, regressor: str) -> str:
    family = view.families.get(regressor)
    return name(regressor) + (f" ({name(family)})" if family else "")


def _on_which(choices: Mapping[str, str]) -> str:
    """As in "a on x and y; b on z", from each dataset's choice."""
    places: dict[str, list[str]] = {}
    for dataset, choice in choices.items():
        places.setdefault(choice, []).append(dataset)
    ranked = sorted(places.items(), key=lambda item: -len(item[1]))
    parts = [
        f"{choice} on {text.places(own, _NAMED_DATASETS)}"
        for choice, own in ranked[:_NAMED_REGRESSORS]
    ]
    if rest := sum(len(own) for _, own in ranked[_NAMED_REGRESSORS:]):
        parts.append(f"others on {counted(rest, 'dataset')}")
    return "; ".join(parts)
