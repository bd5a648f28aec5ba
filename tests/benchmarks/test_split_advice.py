"""How often `run TABLE` would split at random, on tables whose rows are independent or are not."""

import pytest

from ..tabular.row_orders import (
    DEPENDENT,
    INDEPENDENT,
    drifting_features_that_explain_it,
    share_split_at_random,
)

TABLES = 1000


@pytest.mark.parametrize("draw", INDEPENDENT)
def test_independent_rows(draw, target):
    share = share_split_at_random(draw, TABLES)
    # There, neighbours have like features and so share any rough model's misfit.
    least = 0.97 if draw is drifting_features_that_explain_it else 0.99
    target(f"{draw.__name__.replace('_', ' ')}: split at random", share, at_least=least)


@pytest.mark.parametrize("draw", DEPENDENT)
def test_dependent_rows(draw, target):
    share = share_split_at_random(draw, TABLES)
    target(f"{draw.__name__.replace('_', ' ')}: split at random", share, at_most=0.05)
