"""Which regressor to use, and how good its predictions are."""

import math
import shlex
from collections.abc import Mapping

from bench.analysis.columns import TIMES
from bench.analysis.intervals import ALPHA
from bench.analysis.signal import NO, YES
from bench.analysis.standings import deciding_metric
from bench.analysis.verdicts import WORSE
from bench.report import quantities, text
from bench.report.blocks import Code
from bench.report.findings import lessons
from bench.report.quantities import FIT_TIME
from bench.report.text import name, names
from bench.report.view import Problem, View
from bench.report.view.records import Recommendation, Signal
from bench.support.messages import counted

_NAMED_REGRESSORS, _NAMED_DATASETS = 5, 3
_FAR_BEHIND = 1.1


def what_to_use(view: View) -> list[str]:
    metric = view.main_metric
    if metric is None:
        return lessons.over_and_underfitting(view) or lessons.extremes(view)
    if metric != deciding_metric(view.metrics):
        return _leaders(view, metric)
    if view.dataset_count == 1 and view.recommended:
        return _on_one_dataset(view, view.compared[0], metric)

    hopeless = [problem for problem in view.compared if has_no_signal(problem)]
    judged = [p for p in view.compared if p not in hopeless and not p.block.reference]
    alone, tied, unrivalled = {}, {}, {}
    for problem in (problem for problem in judged if problem.dataset in view.recommended):
        advice = view.recommended[problem.dataset]
        if len(advice.leaders) > 1:
            tied[problem.dataset] = _quickest(problem, advice, metric)
        elif len(problem.standings(metric)) > 1:
            alone[problem.dataset] = name(advice.quickest)
        else:
            unrivalled[problem.dataset] = name(advice.quickest)
    where = " at the largest sizes" if view.is_all_swept else ""
    by, sentences = f"by {name(metric)}{where}", []
    if any(problem.published for problem in judged):
        by += ", of those that were run"
    if alone:
        sentences.append(f"Shown to lead {by}: {_on_which(alone)}.")
    if tied:
        start = "Elsewhere the leaders" if alone else f"The leaders {by}"
        sentences.append(f"{start} cannot be told apart. The quickest of them: {_on_which(tied)}.")
    if unrivalled:
        sentences.append(f"Without a rival: {_on_which(unrivalled)}.")
    if hopeless:
        places = text.places(problem.dataset for problem in hopeless)
        sentences.append(f"On {places}, nothing is shown to beat guessing the average.")
    return sentences


def _quickest(problem: Problem, advice: Recommendation, metric: str) -> str:
    """With its score, where few repeats leave one that is far behind among the leaders."""
    row = problem.standing(metric, advice.quickest)
    if row and row.ratio >= _FAR_BEHIND:
        return f"{name(row.regressor)} (at {row.ratio:.2f} times the best {name(metric)})"
    return name(advice.quickest)


def floors(view: View) -> list[str]:
    """How near the best come to the true distribution, by a leading metric that is an error."""
    metric, ratios = view.leading_metric, {}
    for problem in view.compared if metric else ():
        best = next(iter(problem.standings(metric)), None)
        if best and math.isfinite(best.ratio) and (floor := problem.floor(best.metric)):
            ratios[problem.title] = best.mean / floor
    ends = (f"{ratios[at]:.2f} on {at}" for at in sorted(ratios, key=ratios.__getitem__))
    if not (every := list(ends)):
        return []
    span = " to ".join(dict.fromkeys([every[0], every[-1]]))
    return [f"The best {name(metric or '')}, over that of the true distribution, is {span}."]


def has_no_signal(problem: Problem) -> bool:
    """Whether even the most accurate on a table is not shown to beat the training mean."""
    signal = problem.signals.get(problem.best) if problem.about.kind == "table" else None
    if design := problem.about.design:  # whose held-out points say too little
        return min(design.p.values()) * len(design.p) > ALPHA
    return signal is not None and signal.verdict == NO


def next_commands(view: View) -> list[Code]:
    """For a run on tables that has something to predict with."""
    tables = all(about.kind == "table" for about in view.info.datasets.values())
    if view.info.sources or not (tables and view.recommended):
        return []
    if all(has_no_signal(problem) for problem in view.compared):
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
    if has_no_signal(problem) and (best := problem.signals.get(problem.best)):
        if problem.about.split == "time" and best.low > 0:
            return [
                f"No regressor is shown to predict {target} better than guessing its average over "
                "the latest training rows, which needs none of the columns."
            ]
        return [
            f"No regressor is shown to predict {target} better than guessing its average.",
            f"The most accurate, {name(problem.best)}, is {_typical_error(best)}",
        ]
    if problem.about.design and (row := problem.standing(metric, problem.best)) and row.guesses:
        return [f"The factors change {target}, but no regressor predicts it at a new design point."]
    sentences = [f"Use {_with_family(view, advice.regressor)}: {_why(problem, advice, metric)}."]
    if signal:
        sentences.append(f"Its predictions of {target} are {_typical_error(signal)}")
    if signal and signal.verdict == YES and signal.r2 > 0:
        low, high = text.percent(max(signal.r2_low, 0)), text.percent(signal.r2_high)
        sentences.append(
            f"It explains {text.percent(signal.r2)} of the variance of {target} (R²; 95% interval: "
            f"{low} to {high})."
        )
    if signal and (design := problem.about.design) and design.noise is not None:
        sentences.append(
            "That is at design points which it has not seen. Replicates of one point have a "
            f"standard deviation of {text.number(design.noise)}."
        )
    return sentences + _as_good(problem, advice, metric)


def _as_good(problem: Problem, advice: Recommendation, metric: str) -> list[str]:
    """Those that the most accurate is not shown to beat, and the quickest of them all."""
    if problem.repeats < 2 or len(advice.leaders) < 2:
        return []
    first, *others = advice.leaders
    sentence = f"{name(first)} is not shown to be ahead of {names(others, 3)}"
    quick, slow = (_seconds(problem, label) for label in (advice.quickest, first))
    score = problem.standing(metric, advice.quickest)
    if not (quick and slow and score):
        return [f"{sentence}."]
    if advice.quickest == first:
        return [f"{sentence}, but is the quickest of them."]
    return [
        f"{sentence}. The quickest of them is {name(advice.quickest)}, with {name(metric)} "
        f"{quantities.mean(score)}: it fits and predicts in {text.duration(quick)}, against "
        f"{text.duration(slow)}."
    ]


def _seconds(problem: Problem, regressor: str) -> float:
    return sum(row.mean for time in TIMES if (row := problem.standing(time, regressor)))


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
    leader, *rivals = (r for r in problem.standings(metric) if r.count and not r.published)
    if not rivals:
        return f"it alone has a score ({name(metric)} {quantities.mean(leader)})"
    if any(row.failed > leader.failed for row in rivals):
        return "it is the most accurate of those that failed least often"
    if rivals[0].rank == leader.rank:
        return "none is more accurate"
    reason = f"it has the best {name(metric)} of the {len(rivals) + 1:,} that have one"
    if len(rivals) + 1 == len(problem.entered):
        reason = f"it is the most accurate of the {len(rivals) + 1:,} tried"
    is_shown = all(row.verdict == WORSE for row in rivals)
    return f"{reason}, and is shown to lead" if is_shown else reason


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
