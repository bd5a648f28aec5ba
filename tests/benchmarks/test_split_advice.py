"""How often `run TABLE` would split at random, on tables whose rows are independent or are not."""

import pytest

from ..tabular.row_orders import DEPENDENT, INDEPENDENT, share_split_at_random

TABLES = 1000


@pytest.mark.parametrize("draw", INDEPENDENT)
def test_independent_rows(draw, target):
    share = share_split_at_random(draw, TABLES)
    target(f"{draw.__name__.replace('_', ' ')}: split at random", share, at_least=0.95)


@pytest.mark.parametrize("draw", DEPENDENT)
def test_dependent_rows(draw, target):
    share = share_split_at_random(draw, TABLES)
    target(f"{draw.__name__.replace('_', ' ')}: split at random", share, at_most=0.05)
