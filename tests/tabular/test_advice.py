"""Which split a table calls for. `benchmarks/test_split_advice.py` measures the rates closely."""

from dataclasses import replace

import numpy as np
import pytest

from bench.contracts import Column

from .row_orders import (
    DEPENDENT,
    INDEPENDENT,
    advice_for,
    persisting,
    plain,
    share_split_at_random,
    table_of,
)


@pytest.mark.parametrize("draw", INDEPENDENT)
def test_independent_rows_are_split_at_random(draw):
    assert share_split_at_random(draw, 20) >= 0.9


@pytest.mark.parametrize("draw", DEPENDENT)
def test_dependent_rows_are_not(draw):
    assert share_split_at_random(draw, 10) <= 0.1


def test_the_group_is_the_coarsest_identifier_that_bears_on_the_target():
    rng, rows = np.random.default_rng(0), np.arange(400.0)
    X, y = plain(rng, [400])
    y = y / y.std() + 2 * rng.normal(size=20)[rows.astype(int) // 20]
    identifiers = {"visit": rows // 2, "site": rows // 20, "clerk": rows % 11, "wing": rows // 200}
    advice = advice_for(table_of(X, y, identifiers=[Column(*pair) for pair in identifiers.items()]))
    assert (advice.kind, advice.group) == ("group", "site")


def test_an_identifier_that_hardly_repeats_yields_to_time():
    walks = persisting(np.random.default_rng(0), (200, 3), 1)
    table = table_of(walks[:, :2], walks[:, 2], identifiers=[Column("id", np.r_[0.0, 0:199])])
    assert advice_for(table).kind == "time"


def test_an_identifier_with_gaps_is_the_group_all_the_same():
    X, y = plain(np.random.default_rng(0), [60])
    advice = advice_for(table_of(X, y, identifiers=[Column("id", np.r_[np.nan, 1:60] // 3)]))
    assert (advice.kind, advice.group) == ("group", "id")


def test_few_dates_with_shocks_of_their_own_are_held_out_whole():
    rng = np.random.default_rng(0)
    X, month = rng.normal(size=(240, 2)), rng.integers(12, size=240)
    y = X[:, 0] + rng.normal(size=12)[month] + rng.normal(0, 0.5, 240)
    advice = advice_for(table_of(X, y, dates=[Column("month", month.astype(float))]))
    assert (advice.kind, advice.group) == ("group", "month")


def test_a_panel_is_split_by_its_dates():
    rng = np.random.default_rng(0)
    series = persisting(rng, (50, 20), 0.9).T.ravel()
    X = np.column_stack([np.repeat(np.arange(20.0), 50), rng.normal(size=1000)])
    table = table_of(X, series, levels=20)
    advice = advice_for(replace(table, dates=[Column("day", np.tile(np.arange(50.0), 20))]))
    assert (advice.kind, advice.time) == ("time", "day")


def test_the_gap_is_as_long_as_the_noise_persists():
    rng = np.random.default_rng(0)
    advice = advice_for(table_of(rng.normal(size=(30_000, 2)), persisting(rng, 30_000, 0.8)))
    assert advice.gap == pytest.approx(np.log(0.1) / np.log(0.8), abs=3)


def test_a_date_with_blanks_orders_a_shuffled_table():
    rng = np.random.default_rng(0)
    day = rng.permutation(300)
    walks = persisting(rng, (300, 3), 1)[day]
    date = Column("day", np.where(rng.random(300) < 0.1, np.nan, day))
    advice = advice_for(table_of(walks[:, :2], walks[:, 2], dates=[date]))
    assert (advice.kind, advice.time) == ("time", "day")


def test_a_numeric_year_orders_a_shuffled_series_and_stays_a_feature():
    rng = np.random.default_rng(0)
    year = rng.permutation(200)
    walks = persisting(rng, (200, 3), 1)[year]
    table = table_of(walks[:, :2], walks[:, 2])
    advice = advice_for(replace(table, features=[*table.features, Column("Year", 1.0 * year)]))
    assert (advice.kind, advice.time, advice.by) == ("time", None, "Year")


@pytest.mark.parametrize(("memory", "kind"), [(0.6, "blocks"), (1, "time")])
def test_without_dates_only_a_series_that_drifts_is_split_by_time(memory, kind):
    for rng in map(np.random.default_rng, range(5)):
        assert (
            advice_for(table_of(rng.normal(size=(400, 2)), persisting(rng, 400, memory))).kind
            == kind
        )
