"""Tables of relevance and weights, and which features a bounded view shows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bench.jobs import Record
from bench.report import text
from bench.report.overview import Problem, Row
from bench.report.table import Column, Entry, Table, from_columns


@dataclass(frozen=True)
class Selection:
    """The features to show of each model, by position: the first are those of `labels`."""

    models: Mapping[str, Sequence[Row]]
    labels: Sequence[str]
    places: Sequence[Sequence[int]]
    """For each label, the features that it stands for."""
    notes: Sequence[str]

    def largest(self, regressor: str, column: str) -> list[Row]:
        """For each label, the model's feature with the largest value in `column`."""
        features = self.models[regressor]
        values = np.nan_to_num([getattr(row, column) for row in features], nan=-1.0)
        return [features[place[int(values[place].argmax())]] for place in self.places]

    def has(self, column: str) -> bool:
        return any(not math.isnan(getattr(own[0], column)) for own in self.models.values())


def select(problem: Problem, most: int, regressors: int) -> Selection | None:
    """The features that the truth or any model rates highest, and the largest of the rest."""
    if not problem.is_about_relevance:
        return None
    models = {
        regressor: own
        for regressor, own in problem.features.items()
        if any(row.effect > 0 or not math.isnan(row.native) for row in own)
    }
    first = next(iter(models.values()), [])
    if len(first) < 2:
        return None
    notes = text.left_out(regressors, len(models), "regressors", "relevance.csv")
    models = dict(list(models.items())[:regressors])
    rating = shares([row.truth for row in first])
    for own in models.values():
        rated = [row.native if math.isnan(row.effect) else row.effect for row in own]
        rating = np.maximum(rating, shares(rated))
    real = [j for j, row in enumerate(first) if not row.decoy]
    kept, others = _strongest(real, rating, most)
    labels, places = [first[j].feature for j in kept], [[j] for j in kept]
    decoys = [j for j, row in enumerate(first) if row.decoy]
    for rest, label in ((others, f"(largest of {len(others):,} others)"), (decoys, "(top decoy)")):
        if rest:
            labels.append(label)
            places.append(rest)
    return Selection(models, labels, places, notes)


def _strongest(places: list[int], rating: np.ndarray, most: int) -> tuple[list[int], list[int]]:
    if len(places) <= most + 1:
        return places, []
    ranked = sorted(places, key=lambda j: -rating[j])
    return sorted(ranked[:most]), ranked[most:]


def shares(values: Sequence[float]) -> np.ndarray:
    known = np.nan_to_num(values, posinf=0.0)
    return np.asarray(known / (known.sum() or 1.0))


def relevance_table(problem: Problem, selection: Selection, column: str) -> Table:
    """`column` is "effect" or "native"."""
    columns: list[Column] = [("feature", [Entry(label) for label in selection.labels])]
    values = {
        regressor: [getattr(row, column) for row in selection.largest(regressor, column)]
        for regressor, own in selection.models.items()
        if not math.isnan(getattr(own[0], column))
    }
    truth = [row.truth for row in selection.largest(next(iter(selection.models)), "truth")]
    # Effects and the truth are shares of one whole, so their bars have one scale.
    common = _top([*truth, *(v for own in values.values() for v in own if column == "effect")])
    if selection.has("truth"):
        columns.append(("truth", _bars(truth, common)))
    fixed = len(columns)
    for regressor, own in values.items():
        columns.append((regressor, _bars(own, common if column == "effect" else _top(own))))
    meaning = "share of the effects" if column == "effect" else "on each model's own scale"
    title = f"{problem.title}: {column} relevance, {meaning}"
    return from_columns(title, columns, selection.notes, fixed)


def _top(values: Sequence[float]) -> float:
    return max((value for value in values if math.isfinite(value)), default=0.0) or 1.0


def _bars(values: Sequence[float], top: float) -> list[Entry]:
    return [Entry(text.fixed(value, 3), value, bar=min(value / top, 1.0)) for value in values]


def strongest_weights(weights: Mapping[str, Record], most: int) -> tuple[list[str], int]:
    """The names of the weights to show, in their own order, and how many there are."""
    rating: dict[str, float] = {}
    for own in weights.values():
        for label, share in zip(own["names"], shares(np.abs(own["mean"]).tolist()), strict=True):
            rating[label] = max(rating.get(label, 0.0), share)
    names = list(rating)
    kept, _ = _strongest(list(range(len(names))), np.array(list(rating.values())), most)
    return [names[j] for j in kept], len(names)


def weight_table(problem: Problem, most: int, regressors: int, deviations: bool) -> Table | None:
    weights = problem.details("weights")
    if not weights:
        return None
    where = "details/cells.jsonl"
    notes = text.left_out(regressors, len(weights), "regressors", where)
    weights = dict(list(weights.items())[:regressors])
    names, total = strongest_weights(weights, most)
    notes += text.left_out(len(names), total, "weights, the largest", where)
    with_intercept = any(own["intercept"] for own in weights.values())
    labels = [*names, *["(intercept)"] * with_intercept]
    columns: list[Column] = [("weight", [Entry(label) for label in labels])]
    for regressor, own in weights.items():
        mean = dict(zip(own["names"], own["mean"], strict=True))
        std = dict(zip(own["names"], (deviations and own["std"]) or (), strict=False))
        mean["(intercept)"] = math.nan if own["intercept"] is None else own["intercept"]
        small = _top([abs(value) for value in own["mean"]]) < 0.005
        entries = []
        for label in labels:
            both = [mean.get(label, math.nan), *([std[label]] if label in std else [])]
            spelled = (text.number(v) if small else text.fixed(v, 4) for v in both)
            entries.append(Entry(" ± ".join(spelled), both[0]))
        columns.append((regressor, entries))
    title = f"{problem.title}: weights{' ± one deviation' * deviations}, first repeat"
    return from_columns(title, columns, notes)


def is_about_weights(problem: Problem) -> bool:
    """Whether they are a basis's, or few enough to read in a suite that asks to score them."""
    overview, features = problem.overview, problem.cells["m"].iloc[0]
    if features == 1:
        return any(len(own["names"]) > 1 for own in problem.details("weights").values())
    asked = overview.run.info["suite"].get("metrics") or ()
    scored = (about for metric, about in overview.metrics.items() if metric in asked)
    return features <= 12 and any("weights" in about["needs"] for about in scored)
