"""A run's findings in plain sentences, each computed from its results."""

import json
from dataclasses import dataclass

from bench.report import quantities
from bench.report.blocks import Sentences
from bench.report.findings import (
    accuracy,
    across,
    advice,
    cautions,
    columns,
    costs,
    families,
    intervals,
    lessons,
)
from bench.report.view import View
from bench.results.folder import RunFolder
from bench.support.files import write_text

FINDINGS_FILE = "findings.json"


@dataclass(frozen=True)
class Findings:
    answer: Sentences
    topics: list[Sentences]
    tabulated: Sentences | None = None
    """The topic that only puts the overview into words."""


def write_findings(run: RunFolder) -> None:
    view = View(run)
    found = findings(view)
    recommended = view.recommended if run.has_results else {}
    content = {
        "recommended": {dataset: row.regressor for dataset, row in recommended.items()},
        "leaders": {dataset: row.leaders for dataset, row in recommended.items()},
        "quickest": {dataset: row.quickest for dataset, row in recommended.items()},
        "sentences": [item for topic in (found.answer, *found.topics) for item in topic.items],
    }
    write_text(run.folder / FINDINGS_FILE, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def findings(view: View) -> Findings:
    if not view.run.has_results:
        return Findings(_answer("This run has no results yet. Its command resumes it."), [])
    caveats = [
        Sentences("Take care", [*cautions.failures(view), *cautions.cautions(view)]),
        Sentences("The data", cautions.on_the_data(view)),
    ]
    if not view.compared:
        nothing = "No cell ended ok, so there is nothing to compare."
        return Findings(_answer(*cautions.unfinished(view), nothing), caveats)

    # A run of nothing but sweeps is about cost, which then comes first.
    between_families = list(costs.between_families(view))
    first, later = (between_families, []) if view.is_all_swept else ([], between_families)
    cost = Sentences("Cost", later + costs.growth(view), costs.TERMS if view.sweeps else ())
    answer = _answer(
        *cautions.unfinished(view),
        *cautions.warnings(view),
        *first,
        *lessons.misleading_protocols(view),
        *families.rule_of_thumb(view),
        *families.verdict(view),
        *across.leader(view, view.leading_metric),
        *advice.what_to_use(view),
        *advice.floors(view),
        *intervals.headline(view),
        *view.info.remarks,
    )
    titles = {
        view.recovery_metric: "Finding the features that matter",
        view.main_metric: "Accuracy",
    }
    metrics = filter(None, dict.fromkeys([view.leading_metric, view.main_metric, *titles]))
    scores = [_by_metric(view, titles.get(metric, "Scores"), metric) for metric in metrics]
    topics = [
        intervals.on_intervals(view),
        *scores,
        _on_fitting(view),
        columns.columns_that_matter(view),
    ]
    topics = [cost, *topics, *caveats] if view.is_all_swept else [*topics, cost, *caveats]
    return Findings(answer, [topic for topic in topics if topic.items], next(iter(scores), None))


def _answer(*sentences: str) -> Sentences:
    return Sentences("The answer", sentences)


def _on_fitting(view: View) -> Sentences:
    fitting = lessons.over_and_underfitting(view)
    if fitting and view.main_metric is None:  # then these are the answer already
        return Sentences("By each metric", lessons.extremes(view))
    return Sentences("Overfitting and underfitting", fitting)


def _by_metric(view: View, title: str, metric: str) -> Sentences:
    sentences = families.contests(view, metric) or accuracy.verdicts(view, metric)
    sentences += [*families.changes_of_winner(view, metric), *across.against_baseline(view, metric)]
    if metric != view.leading_metric:  # whose leader is in the answer
        sentences += across.leader(view, metric)
    title = f"{title}, by {quantities.with_direction(view, metric)}"
    return Sentences(title, sentences, quantities.terms(view, [metric]))
