"""The features and weights of a problem that get shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.analysis.relevance import GROUP_MATTERS, MATTERS
from bench.analysis.responses import NO_SHAPE, absence, shape
from bench.contracts import Array
from bench.protocol.details import Response, Weights
from bench.report.view.problem import Problem
from bench.report.view.records import FeatureSummary

MOST_FEATURES = 20
Measure = Literal["effect", "native", "truth"]


@dataclass(frozen=True)
class ShownRelevance:
    """The features that the truth or any model rates highest, and the largest of the rest."""

    labels: Sequence[str]
    places: Sequence[Sequence[int]]
    """For each label, the features that it stands for."""
    models: Mapping[str, Sequence[FeatureSummary]]

    def values(self, measure: Measure) -> dict[str, list[float]]:
        """For each label, by the regressors that have this measure."""
        found = {}
        for regressor, features in self.models.items():
            own = np.array([getattr(row, measure) for row in features], dtype=float)
            if not np.isnan(own).all():
                found[regressor] = [float(np.fmax.reduce(own[place])) for place in self.places]
        return found

    @property
    def truth(self) -> list[float]:
        return next(iter(self.values("truth").values()), [])


def relevance(problem: Problem) -> ShownRelevance | None:
    """None too where time is the subject, and nothing scores or judges the features."""
    scored = any("truth" in about["needs"] for about in problem.run.info.metrics.values())
    if not (scored or problem.is_judged) and problem.cells["timed"].any():
        return None
    models = {
        regressor: own
        for regressor, own in problem.features.items()
        if any(row.effect > 0 or not math.isnan(row.native) for row in own)
    }
    first = next(iter(models.values()), [])
    if len(first) < 2:
        return None
    rating = shares([row.truth for row in first])
    for own in models.values():
        rated = [row.native if math.isnan(row.effect) else row.effect for row in own]
        rating = np.maximum(rating, shares(rated))
    kept, others = _strongest([j for j, row in enumerate(first) if not row.decoy], rating)
    labels, places = [first[j].feature for j in kept], [[j] for j in kept]
    decoys = [j for j, row in enumerate(first) if row.decoy]
    for rest, label in ((others, f"(top of {len(others):,} more)"), (decoys, "(top decoy)")):
        if rest:
            labels.append(label)
            places.append(rest)
    return ShownRelevance(labels, places, models)


def shares(values: Sequence[float]) -> Array:
    known = np.nan_to_num(values, posinf=0.0)
    return np.asarray(known / (known.sum() or 1.0))


def _strongest(places: list[int], rating: Array) -> tuple[list[int], list[int]]:
    """Those to show, in their own order, and the others."""
    if len(places) <= MOST_FEATURES + 1:
        return places, []
    ranked = sorted(places, key=lambda j: -rating[j])
    return sorted(ranked[:MOST_FEATURES]), ranked[MOST_FEATURES:]


def weights(problem: Problem) -> dict[str, Weights]:
    return {regressor: own.weights for regressor, own in problem.details.items() if own.weights}


def strongest_weights(problem: Problem) -> tuple[list[str], int]:
    """The names of the weights to show, and how many there are, decoys apart."""
    rating: dict[str, float] = {}
    for own in weights(problem).values():
        for label, share in zip(own.names, shares([abs(w) for w in own.mean]), strict=True):
            rating[label] = max(rating.get(label, 0.0), share)
    decoys = tuple({row.feature for own in problem.features.values() for row in own if row.decoy})
    # A category has a weight for each level, whose name starts with its own.
    names = [label for label in rating if not label.startswith(decoys)]
    kept, _ = _strongest(list(range(len(names))), np.array([rating[label] for label in names]))
    return [names[j] for j in kept], len(names)


def has_basis(problem: Problem) -> bool:
    """Whether a regressor expands its one input, as a polynomial does."""
    several = (len(own.names) > 1 for own in weights(problem).values())
    return bool((problem.cells["m"] == 1).any()) and not problem.decoys and any(several)


def judged_columns(problem: Problem) -> list[FeatureSummary]:
    """The best regressor's: what matters first, and each kind by falling effect."""
    features = problem.features.get(problem.best, []) if problem.is_judged else []
    judged = [row for row in features if row.verdict]
    order = {MATTERS: 0, GROUP_MATTERS: 1}
    return sorted(judged, key=lambda row: (order.get(row.verdict, 2), -row.effect))


def responses(problem: Problem, feature: str, regressor: str = "") -> list[Response]:
    """The curve in each repeat that recorded one; by default, the best regressor's."""
    recorded = _recorded_responses(problem, regressor or problem.best)
    return [curves[feature] for curves in recorded if feature in curves]


def direction(problem: Problem, feature: str) -> str:
    """Words that complete "the prediction ..."; empty where no shape is clear."""
    words = shape(_usual_responses(problem, feature), _overlap(problem))
    return "" if words == NO_SHAPE else words


def where_missing(problem: Problem, feature: str) -> str:
    """Words that complete "the prediction ... where it is missing"; empty where none are clear."""
    return absence(_usual_responses(problem, feature), _overlap(problem))


def _usual_responses(problem: Problem, feature: str) -> list[Response]:
    """None if most fits recorded none, as they do for a feature that they hardly use."""
    curves = responses(problem, feature)
    return curves if 2 * len(curves) >= len(_recorded_responses(problem, problem.best)) else []


def _recorded_responses(problem: Problem, regressor: str) -> list[Mapping[str, Response]]:
    cells = problem.cells["cell"][problem.cells["regressor"] == regressor]
    details = (problem.run.details.get(cell) for cell in cells)
    return [own.responses for own in details if own and own.responses]


def _overlap(problem: Problem) -> float:
    return float(problem.cells["overlap"].fillna(0).mean())
