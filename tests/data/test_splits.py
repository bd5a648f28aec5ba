from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.contracts import Column, InputError, Table
from bench.data.draw import Draw
from bench.data.splits import Rows, block_count, inner_splits, split_rows, table_rows
from bench.data.tables import open_arrays, to_arrays
from bench.protocol.recipes import DataRecipe, Plugin, Split
from bench.relevance.probes import effect_probes

seeds = st.integers(0, 10**6)
KINDS = [Split(), Split("kfold", folds=4), Split("time", folds=3), Split(test_rows=(1, 5, 8, 30))]


def rows_of(units, times=None):
    numbers = np.arange(len(units))
    return Rows(numbers, np.asarray(units), numbers if times is None else np.asarray(times, float))


@given(seeds, st.sampled_from(KINDS[:2]), st.integers(0, 7))
def test_units_stay_on_one_side(seed, split, repeat):
    rows = rows_of(np.random.default_rng(seed).integers(20, size=100))
    train, test = split_rows(rows, split, seed, repeat)
    assert sorted([*train, *test]) == list(range(100))
    assert not set(rows.units[train]) & set(rows.units[test])
    for inner, held in inner_splits(rows[train], Split(), np.random.default_rng(seed)):
        assert not set(rows.units[train][inner]) & set(rows.units[train][held])


def test_hold_out_tests_its_fraction_and_folds_test_each_row_once():
    rows = rows_of(range(100))
    assert len(split_rows(rows, Split(test_fraction=0.3), 0, 0)[1]) == 30
    folds = [split_rows(rows, Split("kfold", folds=5), 0, repeat)[1] for repeat in range(10)]
    assert (
        sorted(np.concatenate(folds[:5])) == sorted(np.concatenate(folds[5:])) == list(range(100))
    )
    assert list(folds[0]) != list(folds[5])


@given(seeds)
def test_a_split_in_time_always_tests_on_later_rows(seed):
    rows = rows_of(range(200), np.random.default_rng(seed).integers(100, size=200))
    splits = [split_rows(rows, Split("time", folds=4), seed, repeat) for repeat in range(4)]
    splits += inner_splits(rows, Split("time"), np.random.default_rng(0))
    for train, test in splits:
        assert rows.times[train].max() < rows.times[test].min()
    tested = np.concatenate([test for _, test in splits[:4]])
    assert len(set(tested)) == len(tested) >= 100


@given(seeds, st.integers(2, 30), st.integers(1, 12), st.sampled_from(["time", "blocks"]))
def test_few_times_give_fewer_blocks_and_none_is_empty(seed, periods, folds, kind):
    times = np.random.default_rng(seed).integers(periods, size=200)
    rows, split = rows_of(range(200), times), Split(kind, folds=folds + 3)
    sides = [split_rows(rows, split, 0, block) for block in range(block_count(rows, split))]
    assert 1 <= len(sides) <= min(periods, split.folds)
    for train, test in sides:
        assert not set(times[train]) & set(times[test])
    tested = np.concatenate([test for _, test in sides])
    assert sorted(tested) == list(np.flatnonzero(times >= times[tested].min()))


def test_a_gap_leaves_rows_unused_before_each_test_block():
    for repeat in range(4):
        train, test = split_rows(rows_of(range(200)), Split("time", folds=4, gap=15), 0, repeat)
        assert list(train) == list(range(test[0] - 15))


def test_impossible_splits_say_why():
    with pytest.raises(InputError, match="one group"):
        split_rows(rows_of([0] * 9), Split(), 0, 0)
    with pytest.raises(InputError, match="0 test rows"):
        split_rows(rows_of([0, 0, 1, 1]), Split("kfold", folds=3), 0, 2)


def table_of(X, y):
    columns = [Column("a", X[:, 0]), Column("b", X[:, 1]), Column("c", X[:, 2], tuple("pqrst"))]
    return Table(columns, Column("y", y))


def test_identical_rows_form_one_unit_and_rows_keep_their_numbers():
    X = np.array([[1, np.nan, 0], [2, 0.0, 1], [9, 9, 2], [1, np.nan, 0], [2, -0.0, 1], [2, 0, 1]])
    arrays, notes = to_arrays(table_of(X, np.array([1, 2, np.nan, 1, 2, 3])))
    assert list(arrays.rows.numbers) == [0, 1, 3, 4, 5]
    assert list(arrays.rows.units) == [0, 1, 0, 1, 4]
    for phrase in ("Dropped 1 row ", "2 duplicate rows", "2 missing values", "c (5 levels)"):
        assert phrase in " ".join(notes)


@pytest.mark.parametrize(("settings", "stay_whole"), [(60, True), (10, True), (8, False)])
def test_equal_features_stay_on_one_side_where_there_are_enough_settings(settings, stay_whole):
    rng = np.random.default_rng(0)
    setting = rng.permutation(np.repeat(np.arange(settings), 5))
    X = np.column_stack([rng.random((settings, 2)), np.zeros(settings)])[setting]
    rows = to_arrays(table_of(X, rng.random(len(X))))[0].rows
    for split in KINDS[:2]:
        train, test = split_rows(rows, split, 0, 0)
        assert set(setting[train]).isdisjoint(setting[test]) == stay_whole


def test_groups_that_share_a_setting_stay_together():
    X = np.column_stack([np.arange(60.0), np.zeros((60, 2))])
    X[59] = X[0]
    table = replace(table_of(X, np.arange(60.0)), groups=np.arange(60) // 3)
    units = to_arrays(table)[0].rows.units
    assert (len(set(units)), set(units[:3])) == (19, set(units[57:]))


@given(seeds, st.sampled_from(KINDS), st.integers(0, 2), st.booleans())
def test_nothing_from_test_rows_reaches_a_model(tmp_path_factory, seed, split, repeat, standardize):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("tables")
    X, y = rng.standard_normal((40, 3)), rng.standard_normal(40)
    X[:, 2] = rng.integers(4, size=40)
    X[:, 1:][rng.random((40, 2)) < 0.2] = np.nan  # rows that came to be equal would move the split

    def draw(name):
        to_arrays(table_of(X, y))[0].save(path := folder / f"{name}.npz")
        recipe = DataRecipe(Plugin("dataset", "t"), {}, seed, standardize, 3, str(path), split)
        return Draw(open_arrays(str(path)), recipe, repeat)

    before = draw("before")
    _, test = table_rows(open_arrays(before.recipe.table).rows, before.recipe, repeat)
    X[test], y[test] = 1000 * rng.standard_normal((len(test), 3)), 1000 + y[test]
    X[test, 2] = 4
    after = draw("after")
    assert not np.array_equal(before.raw.X_test, after.raw.X_test)
    for seen_by_the_model in (
        lambda draw: draw.prepared.X,
        lambda draw: draw.prepared.transform.apply(draw.raw.y_train),
        lambda draw: effect_probes(draw, draw.prepared, False).base,
    ):
        np.testing.assert_array_equal(seen_by_the_model(before), seen_by_the_model(after))


@pytest.mark.parametrize(
    ("setting", "stay_whole"), [(np.arange(210) // 7, True), (np.arange(210) % 30, False)]
)
def test_a_split_in_time_parts_equal_features_only_if_they_keep_recurring(setting, stay_whole):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((30, 2)), np.zeros(30)])[setting]
    arrays = to_arrays(table_of(X, rng.random(len(X))))[0]
    rows = arrays.rows_to_split(Split("time"))
    splits = [split_rows(rows, Split("time", folds=4), 0, repeat) for repeat in range(4)]
    for train, test in [*splits, *inner_splits(rows, Split("time"), rng)]:
        assert set(setting[train]).isdisjoint(setting[test]) == stay_whole
        assert len(train) > test[0] - 7
    assert arrays.keeps_settings_whole(Split("time")) == stay_whole


def test_a_split_in_time_leaves_out_rows_without_one():
    times = np.where(np.arange(250) % 5, np.arange(250.0), np.nan)
    dated = np.flatnonzero(~np.isnan(times))
    train, test = split_rows(rows_of(range(250), times), Split("time", folds=1), 0, 0)
    assert (list(train), list(test)) == (list(dated[:160]), list(dated[160:]))


def test_tuning_keeps_the_gap():
    for train, test in inner_splits(
        rows_of(range(200)), Split("time", gap=15), np.random.default_rng(0)
    ):
        assert list(train) == list(range(test[0] - 15))


def test_blocks_test_every_row_once_and_keep_the_gap_on_both_sides():
    split = Split("blocks", folds=4, gap=7)
    sides = [split_rows(rows_of(range(200)), split, 0, block) for block in range(4)]
    assert list(np.concatenate([test for _, test in sides])) == list(range(200))
    for train, test in sides:
        assert list(train) == [row for row in range(200) if np.abs(test - row).min() > 7]
