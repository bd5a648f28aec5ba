"""Reading rows to predict, like a training table."""

import pandas as pd
import pytest

from bench.contracts import InputError
from bench_tables.file import file

LIKE = {"the size": "number", "doors": "category"}


@pytest.mark.parametrize(
    ("saved", "given"),
    [
        ("DOORS,note, TheSize \n2.0,new,1.5\n", {"target": "y", "drop": "z", "group": "g"}),
        ("the size;doors;y\n1,5;02;\n", {"target": "y", "sheet": "data", "header": 3}),
        ("the size,doors,y\n1.5,2\n", {"target": "y"}),
        ("1.5,2\n", {"target": "y"}),
        ("9,1.5,2\n", {"target": "0"}),
    ],
)
def test_a_single_row_gives_the_training_features(read, cells, saved, given):
    table = read(saved, like=LIKE, **given)
    assert list(cells(table).items()) == [("the size", [1.5]), ("doors", ["2"])]


def test_every_row_is_kept_however_little_it_holds(read, cells):
    table = read("the size,doors,c,d\n,4,,\n2,4,1,3\n,,,4\n,Average,,\n", like=LIKE)
    assert cells(table) == {"the size": [None, 2, None, None], "doors": ["4", "4", None, "Average"]}


def test_a_single_column_is_not_split(read, cells):
    assert cells(read("the size\n1,5\n2,5\n", like={"the size": "number"})) == {
        "the size": [1.5, 2.5]
    }


def test_levels_are_spelt_alike_in_every_format(read, cells):
    like = {"a": "category", "b": "category"}
    typed = file(pd.DataFrame({"a": [1.0, 2.5], "b": [True, False]}), like=like)
    written = read("a;b\n1,0;TRUE\n2,50; false\n", like=like)
    assert cells(typed) == cells(written) == {"a": ["1", "2.5"], "b": ["true", "false"]}


@pytest.mark.parametrize("row", ['18 8 307.5 "a b"', '8 307.5 "a b"', "18 8 307.5", "8 307.5"])
def test_unnamed_columns_match_with_or_without_the_target(read, cells, row):
    table = read(row, target="0", like={"column 1": "number", "column 2": "number"})
    assert cells(table) == {"column 1": [8], "column 2": [307.5]}


@pytest.mark.parametrize("row", ["7,1,18,2", "7,1,2"])
def test_unnamed_columns_allow_for_dropped_ones(read, cells, row):
    table = read(row, target="2", drop="0", like={"column 1": "number", "column 3": "number"})
    assert cells(table) == {"column 1": [1], "column 3": [2]}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("the size,y\n1,2\n", "lacks 1 column that the model was trained on: 'doors'"),
        ("the size,doors\nbig,2\n", "line 2, column 'the size': 'big' is not a number"),
        ("the size;doors\n1.250;2\n", "`decimal`"),
        ("1,2,3\n", "has no header"),
    ],
)
def test_rows_that_do_not_match_are_refused(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved, target="y", like=LIKE)
