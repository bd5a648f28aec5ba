"""What the cells of a column are taken to mean."""

import numpy as np
import pytest

from bench.contracts import InputError

ROWS = 40
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, ROWS)).round(2)


def saved(values, name="c", separator=","):
    rows = [
        f'"{value}"{separator}{x}{separator}{y}' for value, x, y in zip(values, X, Y, strict=False)
    ]
    return "\n".join([separator.join([name, "x", "y"]), *rows])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1e3", "+2.", "-.5", "1.5D+01"], [1000, 2, -0.5, 15]),
        (["−1", "(2.5)", "3-", "４"], [-1, -2.5, -3, 4]),
        (["$1,200.50", "($5)", "-$4", "7"], [1200.5, -5, -4, 7]),
        (["12%", "2.5 %", "0"], [12, 2.5, 0]),
        (["1.234,5 €", "2,5 €"], [1234.5, 2.5]),
        (["1'000", "12,34,567", "1 000 000"], [1000, 1234567, 1e6]),
        (["50 m²", "70 m²"], [50, 70]),
        (["TRUE", "false", "", "True"], [1, 0, None, 1]),
        (["1", "NA", "?", "n/a", "-", "#DIV/0!", "NaN", " 2 "], [1, *[None] * 6, 2]),
        (["None", "Big", "NA", "None", "big", "Big"], ["None", "Big", None, "None", "big", "Big"]),
        (["1st", "2nd", "1st"], ["1st", "2nd", "1st"]),
        (["10-19", "20-29", "10-19"], ["10-19", "20-29", "10-19"]),
    ],
)
def test_cells_are_read_as_people_mean_them(read, cells, written, expected):
    assert cells(read(saved(written), encoding="utf-8"))["c"] == expected


@pytest.mark.parametrize("stray", ["oops", "<0.5", "5k", "1.2.3", "2,5", "true", "10²", "inf"])
@pytest.mark.parametrize("row", [0, ROWS - 1])
def test_one_stray_cell_is_named_and_missing_settles_it(read, cells, stray, row):
    values = [stray if at == row else x for at, x in enumerate(X)]
    with pytest.raises(InputError, match=f"line {row + 2}, column 'c': '{stray}' .*`missing`"):
        read(saved(values))
    assert cells(read(saved(values), missing=stray))["c"] == [
        None if value == stray else value for value in values
    ]


def test_an_unknown_mark_in_most_cells_does_not_make_a_category(read):
    with pytest.raises(InputError, match="'unknown' is not a number"):
        read(saved([*X[:10], *["unknown"] * 30]))


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("1,250;1\n2,500;2", [1250, 2500], [1.25, 2.5]), ("1.250;1\n2;2", [1.25, 2], [1250, 2])],
)
def test_an_ambiguous_mark_needs_the_setting(read, cells, text, point, comma):
    with pytest.raises(InputError, match=r"line 2, column 'a'.*`decimal`"):
        read(f"a;y\n{text}")
    assert cells(read(f"a;y\n{text}", decimal="."))["a"] == point
    assert cells(read(f"a;y\n{text}", decimal=","))["a"] == comma


@pytest.mark.parametrize("mark", [-200, "-200", "-200,0", [-200.0]])
def test_a_numeric_missing_mark_matches_any_spelling(read, cells, mark):
    table = read("a;y\n-200;1\n-200,0;2\n1,5;-200\n2;3\n", target="y", missing=mark)
    assert cells(table) == {"a": [None, None, 1.5, 2], "y": [1, 2, None, 3]}
    assert any(note.startswith("Took 3 cells") for note in table.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PassengerId", RNG.permutation(ROWS)),
        ("store_id", np.arange(ROWS) % 7),
        ("No.", np.arange(ROWS) * 2),
        ("Unnamed: 0", range(ROWS)),
        ("who", [f"person {n}" for n in range(ROWS)]),
        ("when", [f"2024-01-{n % 3 + 1:02} 10:00" for n in range(ROWS)]),
        ("when", [f"{n % 3 + 1} Jan 2024" for n in range(ROWS)]),
        ("when", [f"{n % 3 + 1}:30" for n in range(ROWS)]),
        ("Date", 45_000 + np.arange(ROWS) % 9),
        ("same", [3] * ROWS),
        ("nothing", [""] * ROWS),
    ],
)
def test_identifiers_dates_and_constants_are_left_out(read, name, values):
    table = read(saved(values, name), target="y")
    assert [column.name for column in table.features] == ["x"]
    assert f"Left out 1 column, {name!r}" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", range(1980, 1980 + ROWS)),
        ("day", range(1, ROWS + 1)),
        ("NO", RNG.permutation(ROWS)),
        ("price index", range(100, 100 + ROWS)),
        ("acid", RNG.permutation(ROWS)),
        ("pipe ID", X + 9),
        ("transaction date", X + 2012),
    ],
)
def test_features_that_only_look_like_identifiers_stay(read, cells, name, values):
    assert cells(read(saved(values, name)))[name] == pytest.approx(list(values))


def test_categorical_makes_levels_of_numbers_and_keeps_labels(read, cells):
    assert cells(read(saved(["1", "2.0", "01", "2.5"]), categorical="c"))["c"] == [
        "1",
        "2",
        "1",
        "2.5",
    ]
    assert cells(read(saved("abcd"), categorical=[0]))["c"] == list("abcd")


@pytest.mark.parametrize(
    ("values", "note"),
    [
        (2 * Y + 0.01 * X, "'c' all but copies the target"),
        (np.exp(3 * Y), "'c' all but copies the target"),
        ([-999, -999, *X[2:]], "-999 stands far from the other values in 2 cells"),
        (range(ROWS), "'c' counts the rows"),
        (["Yes", "yes", "No"] * 9, "'c' has both 'Yes' and 'yes'"),
    ],
)
def test_suspicious_columns_are_pointed_out(read, values, note):
    (only,) = read(saved(values), target="y").notes
    assert only.startswith(note)


def test_groups_are_exact_and_no_feature(read):
    table = read(saved([2**60, 2**60 + 1, 2**60]), group="c")
    assert [column.name for column in table.features] == ["x"]
    assert table.groups.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("times", "order"),
    [
        (["3", "1", "2.5"], [1, 2, 0]),
        (["2024-02-01", "2024-01-02 10:00", "2024-01-02 09:00"], [2, 1, 0]),
        (["01/02/2024", "13/01/2024", "02/01/2024"], [2, 1, 0]),
        (["01/02/2024", "01/13/2024", "02/01/2024"], [0, 1, 2]),
        (["01/02/2024", "02/02/2024", "01/03/2024"], [0, 1, 2]),
        (["3 Mar 2024", "9 Jan 2024", "1 Dec 2023"], [2, 1, 0]),
    ],
)
def test_times_order_the_rows(read, times, order):
    assert np.argsort(read(saved(times), time="c").times).tolist() == order


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["03/01/2024", "01/02/2024", "02/03/2024", "01/01/2024"], {"time": "c"}, "day first or"),
        (["2024-01-01", "2024-02-31", "2024-03-01"], {"time": "c"}, "line 3.* is not a date"),
        (["a", "", "b"], {"group": "c"}, "line 3, column 'c': `group` needs a value"),
        (["a", "b", "a"], {"target": "c"}, "regression needs numbers"),
        ([1, 1, 1], {"target": "c"}, "is always 1"),
        ([1, 1, 1], {"drop": "x"}, "no column left to predict from"),
    ],
)
def test_unusable_columns_are_refused(read, values, settings, message):
    with pytest.raises(InputError, match=message):
        read(saved(values), **settings)
