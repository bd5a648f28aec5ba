"""Reading rows to predict, like a training table."""

import pandas as pd
import pytest

from bench.contracts import Feature, InputError
from bench_tables.file import rows_to_predict

FEATURES = [Feature("the size"), Feature("doors", ("2", "4"))]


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
    table = read(saved, features=FEATURES, **given)
    assert list(cells(table).items()) == [("the size", [1.5]), ("doors", ["2"])]


def test_every_row_is_kept_however_little_it_holds(read, cells):
    table = read("the size,doors,c,d\n,4,,\n2,4,1,3\n,,,4\n,Average,,\n", features=FEATURES)
    assert cells(table) == {"the size": [None, 2, None, None], "doors": ["4", "4", None, "Average"]}


def test_a_single_column_is_not_split(read, cells):
    assert cells(read("the size\n1,5\n2,5\n", features=[Feature("the size")])) == {
        "the size": [1.5, 2.5]
    }


def test_levels_are_spelt_alike_in_every_format(read, cells):
    features = [Feature("a", ("1", "2.5")), Feature("b", ("false", "true"))]
    typed = rows_to_predict(pd.DataFrame({"a": [1.0, 2.5], "b": [True, False]}), features=features)
    written = read("a;b\n1,0;TRUE\n2,50; false\n", features=features)
    assert cells(typed) == cells(written) == {"a": ["1", "2.5"], "b": ["true", "false"]}


@pytest.mark.parametrize("row", ['18 8 307.5 "a b"', '8 307.5 "a b"', "18 8 307.5", "8 307.5"])
def test_unnamed_columns_match_with_or_without_the_target(read, cells, row):
    table = read(row, target="0", features=[Feature("column 1"), Feature("column 2")])
    assert cells(table) == {"column 1": [8], "column 2": [307.5]}


@pytest.mark.parametrize("row", ["7,1,18,2", "7,1,2"])
def test_unnamed_columns_allow_for_dropped_ones(read, cells, row):
    table = read(row, target="2", drop="0", features=[Feature("column 1"), Feature("column 3")])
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
        read(saved, target="y", features=FEATURES)


@pytest.mark.parametrize(
    ("levels", "written", "expected"),
    [
        (
            ("North", "São Paulo"),
            ["NORTH ", "sa\u0303opaulo", "East"],
            ["North", "São Paulo", "East"],
        ),
        (("α", "β", "γ"), ["γ"], ["γ"]),
        (("EU", "NA"), ["NA", ""], ["NA", None]),
        (("Aa", "aa"), ["aa", "Aa", "AA"], ["aa", "Aa", "AA"]),
        (("1.1", "1.10"), ["1.10", "1.1"], ["1.10", "1.1"]),
    ],
)
def test_a_level_is_spelt_as_in_training(read, cells, levels, written, expected):
    saved = "kind,x\n" + "".join(f"{level},0.1\n" for level in written)
    assert cells(read(saved, features=[Feature("kind", levels)]))["kind"] == expected


def test_a_columns_missing_mark_follows_it_by_name(read, cells):
    features = [Feature("a"), Feature("b")]
    table = read("b,a\n99,99\n", features=features, missing={"a": 99, "y": -1})
    assert cells(table) == {"a": [None], "b": [99]}


def test_the_training_files_footer_cuts_no_new_row(read, cells):
    table = read("the size,doors\n1,2\n2,4\n3,2\n", features=FEATURES, footer=3)
    assert cells(table)["the size"] == [1, 2, 3]
