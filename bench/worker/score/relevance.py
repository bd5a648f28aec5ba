"""A cell's rows of relevance.csv."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.protocol.outcomes import Relevance
from bench.worker.score.chance import Chance, Noise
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
    # Noise is even on the regressor's scale, and is stretched from there as the effects are.
    errors = draw.preparation.y.apply(needs.y) - needs.answers.test.mean
    noise = Noise(draw, errors * needs.answers.stretch, effects, group_effects)
    features = [noise.of_feature(j) for j in range(len(effects))]
    groups = [noise.of_group(k) for k in range(len(group_effects))]
    return replace(
        measured,
        chance=_shares(features, total),
        freedom=[chance.freedom for chance in features],
        group_chance=_shares(groups, grouped_total),
        group_freedom=[chance.freedom for chance in groups],
    )


def _shares(chances: Sequence[Chance], total: float) -> list[float]:
    """At most 1, which no effect can exceed."""
    return [chance.effect / float(total) if chance.effect < total else 1.0 for chance in chances]
