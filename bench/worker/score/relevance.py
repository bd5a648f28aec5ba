"""A cell's rows of relevance.csv."""

from dataclasses import replace

import numpy as np

from bench.contracts import Array
from bench.protocol.outcomes import Relevance
from bench.worker.score.chance import chance, freedom
from bench.worker.score.details import listed
from bench.worker.score.needs import Needs


def relevance(needs: Needs) -> Relevance | None:
    if needs.native is None and needs.effect is None:
        return None
    draw, effects, group_effects = needs.draw, needs.answers.effects, needs.answers.group_effects
    measured = Relevance(
        native=listed(needs.native),
        selected=listed(needs.selected),
        effect=listed(needs.effect),
        truth=listed(needs.truth),
    )
    if effects is None or group_effects is None:
        return measured

    # Groups have shares of their own, beside the features that are in none.
    ungrouped = np.delete(effects, [j for members in draw.related for j in members])
    total, grouped_total = effects.sum(), ungrouped.sum() + group_effects.sum()
    measured = replace(
        measured,
        group_effect=listed(group_effects / grouped_total if grouped_total else group_effects),
    )
    if not draw.recipe.decoys:
        return measured
    errors = (needs.y - needs.mean) / draw.preparation.y.scale
    by_chance = chance(draw, errors, effects, group_effects)
    return replace(
        measured,
        chance=_share(by_chance.features, total),
        freedom=listed(freedom(draw)),
        group_chance=_share(by_chance.groups, grouped_total),
        group_freedom=draw.group_freedom,
    )


def _share(by_chance: Array, total: float) -> list[float]:
    """At most 1, which no effect can exceed."""
    return [value / float(total) if value < total else 1.0 for value in by_chance.tolist()]
