"""What the cells of a column are taken to mean."""

import re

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
        (["None", "EU", "NA", "", "EU", "NA"], ["None", "EU", "NA", None, "EU", "NA"]),
        (["Na", "K", "Na", "K"], ["Na", "K", "Na", "K"]),
        (["yes", "", "", "yes"], ["yes", None, None, "yes"]),
        (["1", "", "", "1"], [1, None, None, 1]),
        (["1Fam"] * 4 + ["Duplex", "2fmCon"], ["1Fam"] * 4 + ["Duplex", "2fmCon"]),
        (["Marker 1", "Marker 2"] * 2, ["Marker 1", "Marker 2"] * 2),
        (["NORTH ", "North", "North", "Ｎorth", "no", "No", "no"], ["North"] * 4 + ["no"] * 3),
        (["B 1 12", "B 11 2", "B 1 12"], ["B 1 12", "B 11 2", "B 1 12"]),
        (["0.00000000000000001234", "1"], [1.234e-17, 1]),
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
        ("when", [f"9:{n + 10}" for n in range(ROWS)]),
        ("Date", 45_000 + np.arange(ROWS) % 9),
        ("same", [3] * ROWS),
        ("total", 100 + 3e-14 * X),
        ("Subject", np.arange(ROWS) // 2),
        ("patient_id", [f"p{n // 3}" for n in range(ROWS)]),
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
    assert cells(read(saved(["01", "2.0", "2.5"]), categorical="c"))["c"] == ["1", "2", "2.5"]
    exact = ["1.1", "1.10", "7", "07", "North", "north"]
    assert cells(read(saved(exact), categorical="c"))["c"] == exact
    assert cells(read(saved("abcd"), categorical=[0]))["c"] == list("abcd")


@pytest.mark.parametrize(
    ("values", "note"),
    [
        (2 * Y + 0.01 * X, "'c' all but copies the target"),
        (np.exp(3 * Y), "'c' all but copies the target"),
        ([-999, -999, *X[2:]], "-999 stands far from the other values in 2 cells"),
        (range(ROWS), "'c' counts the rows"),
        (["Yes", "yes", "No"] * 9, "Read spellings that differ only in case"),
        ([99.0, 99.0, *(20 + 10 * X[2:])], "99 stands far from the other values in 2 cells of 'c'"),
    ],
)
def test_suspicious_columns_are_pointed_out(read, values, note):
    (only,) = read(saved(values), target="y").notes
    assert only.startswith(note)


def test_each_row_without_a_group_is_its_own(read):
    first, blank, second, other_blank = read(saved(["a", "", "a", ""]), group="c").groups
    assert first == second
    assert len({first, blank, other_blank}) == 3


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
        (["01/15/77", "01/15/65", "01/15/69", "01/15/68"], [1, 3, 2, 0]),
        (["15.01.01", "15.01.99", "15.01.00"], [1, 2, 0]),
        (["18-12-30", "19-01-10", "19-02-23"], [0, 1, 2]),
        (["Nov-19", "Dec-19", "Jan-20"], [0, 1, 2]),
        (["Jan-99", "Mar-98", "Feb-00"], [1, 0, 2]),
        (["1:30 PM", "12:10 am", "11:00 am"], [1, 2, 0]),
        (["2024-01-01T10:00:00Z", "2024-01-01T10:30:00+01:00", "2024-01-01 06:00-0500"], [1, 0, 2]),
        (["Q1 2024", "Q4 2023", "Q2 2024"], [1, 0, 2]),
        (["2024-W10", "2023-W52", "2024-W02"], [1, 2, 0]),
        (["20240131T1030", "20240131T092959", "20230131T1100"], [2, 1, 0]),
        (["2024年1月3日", "2023年12月1日", "2024年1月20日"], [1, 0, 2]),
        (["Tue, March 5th, 2024", "Mon, March 4th, 2024", "Sun, May 5th, 2024"], [1, 0, 2]),
    ],
)
def test_times_order_the_rows(read, times, order):
    assert np.argsort(read(saved(times), time="c").times).tolist() == order


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["03/01/2024", "01/02/2024", "02/03/2024", "01/01/2024"], {"time": "c"}, "day first or"),
        (["19-01-10", "18-02-11", "20-01-09", "17-03-30"], {"time": "c"}, "or year first"),
        (["18-12-30", "19-01-10", "19-02-03"], {"time": "c"}, "or year first"),
        ([f"01/15/{3 * n % 100:02}" for n in range(ROWS)], {"time": "c"}, "one clear format"),
        (["Jan-20", "Mar-19", "Feb-21", "Jan-19"], {"time": "c"}, "as month and year or"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], {"time": "c"}, "line 4.*one clear format"),
        ([f"{h % 24}:00" for h in range(18, 27)], {"time": "c"}, "line 8.*starts a new day"),
        (X, {"missing": "z=9"}, "no column 'z', which `missing` names"),
        (X, {"missing": "0=9"}, "takes a column's name"),
        (["2024-01-01", "2024-02-31", "2024-04-31"], {"time": "c"}, "line 3.* is not a date"),
        (
            [f"2024-01-01 9:1{n} {'CEST' if n > 8 else 'CET'}" for n in range(10)],
            {"time": "c"},
            "line 11",
        ),
        (["1", "", ""], {"time": "c"}, "line 3, column 'c': `time` needs a value"),
        (["a", "b", "a"], {"target": "c"}, "regression needs numbers"),
        ([1, 1, 1], {"target": "c"}, "is always 1"),
        ([1, 1, 1], {"drop": "x"}, "no column left to predict from"),
    ],
)
def test_unusable_columns_are_refused(read, values, settings, message):
    with pytest.raises(InputError, match=message):
        read(saved(values), **settings)


def test_a_time_of_day_does_not_depend_on_today(read):
    first, second = read(saved(["10:30", "10:45"]), time="c").times
    assert (first, second - first) == (np.datetime64("2000-01-01T10:30", "s").astype(int), 900)


@pytest.mark.parametrize("repeats", [10, 40_000])
def test_a_doubtful_mark_has_one_reading_at_every_size(read, repeats):
    content = "area;y\n" + "980;1\n1.250;2\n760;4\n2.100;3\n" * repeats
    with pytest.raises(InputError, match=r"line 3, column 'area'.*`decimal`"):
        read(content)
    assert read(content + "5;0,5\n").features[0].values[:4].tolist() == [980, 1250, 760, 2100]


def test_one_message_names_every_doubtful_column(read):
    with pytest.raises(InputError, match="has 4 doubtful columns") as refusal:
        read("a;b;c;g;y\n1;2;3;1;4\noops;1.250;4;;5\n2;3;inf;;6\n", time="g")
    assert re.findall(r"line (\d), column '(\w)'", str(refusal.value)) == [
        *[("3", "a"), ("3", "b"), ("4", "c"), ("3", "g")]
    ]


@pytest.mark.parametrize(("cell", "flag"), [("13.1*", "*"), ("<13.1", "<"), ("13.1 E", "E")])
def test_a_flagged_number_is_read_by_the_setting_that_the_message_names(read, cells, cell, flag):
    content = saved([*X[:5], cell, *X[6:]])
    with pytest.raises(InputError, match=re.escape(f"`flags` to {flag!r}")):
        read(content)
    assert cells(read(content, flags=flag))["c"] == [*X[:5], 13.1, *X[6:]]


@pytest.mark.parametrize("missing", [{"Wind": 99}, {"wind": [99.0, -1]}, "wind=99", ["wind=99.0"]])
def test_a_missing_mark_can_belong_to_one_column(read, cells, missing):
    table = read("wind,heading,y\n99.0,99.0,1\n3,180,2\n4,20,99\n", missing=missing)
    assert cells(table) == {"wind": [None, 3, 4], "heading": [99, 180, 20], "y": [1, 2, 99]}


def test_hundreds_of_levels_are_a_feature_unless_they_identify_a_few_rows_each(read):
    rows = [f"s{n % 201},p{n // 5},{n % 7}" for n in range(201 * 50)]
    table = read("\n".join(["shop_id,patient_id,y", *rows]))
    assert [(each.name, len(each.levels)) for each in table.features] == [("shop_id", 201)]
    assert [each.name for each in table.identifiers] == ["patient_id"]


@pytest.mark.parametrize("drop", [[], ["patient_id", "day"]])
def test_repeating_identifiers_and_dates_are_offered_to_the_split(read, drop):
    rows = [f"{n},{2**60 + n // 2},{28 - n}/01/2024,{X[n]},{Y[n]}" for n in range(6)]
    table = read("\n".join(["row_id,patient_id,day,x,y", *rows]), drop=drop)
    [patients], [days] = table.identifiers, table.dates
    assert (patients.name, patients.values.tolist()) == ("patient_id", [0, 0, 1, 1, 2, 2])
    assert (days.name, np.diff(days.values).tolist()) == ("day", [-86_400] * 5)
