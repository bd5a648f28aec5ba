"""Nothing is dropped, blanked or merged on a guess."""

import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.contracts import Feature, InputError
from bench.tabular.dataframes import save_frame
from bench_tables import blocks
from bench_tables.file import blocks_to_predict, file

ROWS = 40
SYMBOLS = [
    ["c1ccccc1", "C1CCCCC1", "CCO"],
    ["Co", "CO"],
    ["mM", "mm"],
    ["A", "a"],
    ["Aa", "AA", "aa"],
    ["AABB", "aabb"],
    ["5 mPa", "5 MPa"],
    ["type Rr", "type rr"],
]


@pytest.fixture(params=range(20))
def rng(request):
    return np.random.default_rng(request.param)


def text(values, separator=","):
    rows = [(value, row % 7, row % 5) for row, value in enumerate(values)]
    return "\n".join(separator.join(map(str, row)) for row in [("c", "x", "y"), *rows])


def drawn(rng, levels):
    return [levels[at] for at in rng.permutation(ROWS) % len(levels)]


def noted(table, *words):
    return any(all(word in note for word in words) for note in table.notes)


def test_a_cell_that_is_no_date_is_the_only_blank(read, rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(ROWS), "D")
    written = list(days.strftime(str(rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y 09:30 CET"]))))
    strays = np.sort(rng.choice(ROWS, rng.choice([1, 12]), replace=False))
    stray = str(rng.choice(["TBD", "not yet", "0000-00-00", "2024-02-31"]))
    expected = np.array((days - days.min()).days, float)
    for row in strays:
        written[row], expected[row] = stray, np.nan
    offered, given = read(text(written)), read(text(written), time="c")
    for table, seconds in ((offered, offered.dates[0].values), (given, given.times)):
        np.testing.assert_array_equal(
            (seconds - np.nanmin(seconds)) / 86_400, expected - np.nanmin(expected)
        )
        assert noted(table, "'c'", f"line {strays[0] + 2}", stray)


def test_dates_that_cannot_be_ordered_are_pointed_out(read):
    table = read(text(["03/01/2024", "01/02/2024", "02/03/2024", "01/01/2024"]))
    assert not table.dates
    assert noted(table, "'c'", "split", "day first")


def test_symbols_that_differ_in_case_stay_apart(read, cells, rng):
    for levels in SYMBOLS:
        written = drawn(rng, levels)
        table = read(text(written))
        assert cells(table)["c"] == written
        assert noted(table, "'c'", "different levels")
        trained = [Feature("c", (str(rng.choice(levels)),))]
        for settings in ({}, {"categorical": "c"}):
            assert cells(read(text(written), features=trained, **settings))["c"] == written


def test_words_that_differ_in_case_are_one_level(read, cells, rng):
    written = drawn(rng, ["North", "north", "NORTH", "Old Town", "old town", "No", "no", "NO"])
    table = read(text(written))
    assert [level.lower() for level in cells(table)["c"]] == [each.lower() for each in written]
    assert len(table.features[0].levels) == 3
    new = read(text(written), features=[Feature("c", table.features[0].levels)])
    assert cells(new)["c"] == cells(table)["c"]


@pytest.mark.parametrize("categorical", ["C", "x,c", 0])
def test_categorical_keeps_words_apart_in_new_rows_too(read, cells, categorical):
    new = read(text(["Shh", "SHH"]), features=[Feature("c", ("Shh",))], categorical=categorical)
    assert cells(new)["c"] == ["Shh", "SHH"]


def test_a_group_is_not_parted_by_its_case(read):
    assert read(text(["p01", "P01", "P02"]), group="c").groups.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("form", "scale"),
    [
        ("{} ± 0.4", 1),
        ("{}+/-0.4", 1),
        ("{}(2)", 1),
        ("({} ± 0.4) mm", 1),
        ("{} mm ± 0.4 mm", 1),
        ("{}e3 ± 4e1", 1000),
    ],
)
def test_a_value_is_read_without_its_uncertainty(read, rng, form, scale):
    values = rng.normal(0, 30, ROWS).round(2)
    content = text(map(form.format, values), ";")
    table = read(content.replace(".", str(rng.choice([".", ","]))))
    assert table.features[0].values == pytest.approx(scale * values)
    assert noted(table, "'c'", "uncertainties")


def test_an_exponent_that_may_be_the_uncertaintys_alone_is_refused(read):
    with pytest.raises(InputError, match="line 3, column 'c'"):
        read(text(["1.5 ± 0.1", "2.5 ± 1e-3", "3.5 ± 0.1"]))


def test_a_few_codes_with_brackets_stay_apart(read, cells, rng):
    written = drawn(rng, ["1(1)", "1(2)", "2(1)"])
    assert cells(read(text(written)))["c"] == written


def test_a_few_clock_times_are_a_category(read, cells, rng):
    hours = rng.choice(range(1, 12), rng.integers(2, 7), replace=False)
    written = drawn(rng, [f"{hour + 12}:00" for hour in hours])
    table = read(text(written))
    assert cells(table)["c"] == written
    trained = [Feature("c", table.features[0].levels)]
    for new in ([f"{t}:00" for t in written], [f"{int(t[:2]) - 12}:00 PM" for t in written]):
        assert cells(read(text(new), features=trained))["c"] == written


@pytest.mark.parametrize("source", ["pandas", "arrow", "frame", "saved frame"])
def test_typed_columns_are_read_as_they_are_typed(tmp_path, cells, rng, source):
    ids = [None, *(int(n) for n in 2**62 + rng.permutation(ROWS - 1) % 13)]
    doses = [Decimal(int(n)).scaleb(-3) for n in rng.integers(1001, 9999, ROWS)]
    columns = {
        "batch": [None, *drawn(rng, [1, 2, 10])[1:]],
        "zip": drawn(rng, ["007", "7", "010"]),
        "dose": doses,
        "width": [f"{n},5" for n in range(ROWS)],
        "id": ids,
        "y": rng.normal(size=ROWS).tolist(),
    }
    frame = pd.DataFrame(columns, dtype=object).astype({"batch": "category"})
    path = tmp_path / "table.parquet"
    if source == "pandas":
        frame.to_parquet(path)
    elif source == "arrow":
        batch = pa.array(columns["batch"]).dictionary_encode()
        pq.write_table(pa.table(columns | {"batch": batch}), path)
    else:
        path = frame if source == "frame" else save_frame(frame, tmp_path)
    table = file(path, group="id")
    assert cells(table) == {
        "batch": [level and str(level) for level in columns["batch"]],
        "zip": columns["zip"],
        "dose": list(map(float, doses)),
        "width": [n + 0.5 for n in range(ROWS)],
        "y": columns["y"],
    }
    assert len(set(table.groups)) == len(set(zip(table.groups, ids, strict=True))) == 14


def test_long_codes_stay_exact_in_every_block(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 80)
    monkeypatch.setattr(blocks, "BYTES_PER_COLUMN", 1)
    codes = [2**62, None, 2**62 + 1] * 10
    pq.write_table(pa.table({"c": codes}), path := tmp_path / "new.parquet")
    trained = [Feature("c", (str(2**62), str(2**62 + 1)))]
    levels = [each for table, _ in blocks_to_predict(path, trained) for each in cells(table)["c"]]
    assert levels == [code and str(code) for code in codes]


def test_a_named_index_is_not_left_out_in_silence():
    frame = pd.DataFrame({"depth": [1, 2, 4], "x": [3, 1, 2], "y": [2, 5, 1]}).set_index("depth")
    assert noted(file(frame), "'depth'", "reset_index")
    assert not noted(file(frame, time="depth"), "index")


def test_a_workbooks_errors_and_hidden_rows_are_kept_and_its_bare_formulas_noted(read, cells, rng):
    kinds, sizes = drawn(rng, ["oak", "elm", "#N/A", "#REF!"]), rng.normal(size=ROWS).tolist()
    hidden, (error, formula) = rng.choice(ROWS, 3, replace=False) + 2, rng.permutation(ROWS)[:2]
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [("kind", "size", "y"), *zip(kinds, sizes, range(ROWS), strict=True)]:
        book.active.append(row)
    book.active[f"B{error + 2}"], book.active[f"B{formula + 2}"] = "#DIV/0!", "=1+1"
    sizes[error] = sizes[formula] = None
    for row in hidden.tolist():
        book.active.row_dimensions[row].hidden = True
    book.save(saved)
    table = read(saved.getvalue())
    assert cells(table)["kind"] == kinds
    assert cells(table)["size"] == pytest.approx(sizes)
    assert noted(table, "3 hidden rows", f"row {hidden.min()};")
    assert noted(table, "1 formula", f"B{formula + 2};")


def test_an_arff_string_is_text(read, cells, rng):
    written = drawn(rng, [f"{n:03}" for n in rng.choice(99, 3, replace=False)] + ["1.10"])
    head = "@relation r\n@attribute c string\n@attribute y real\n@data\n"
    table = read(head + "".join(f"{c},{y},{{2}}\n" for y, c in enumerate(written)), "t.arff")
    assert cells(table)["c"] == written
    assert noted(table, "weights")


def test_a_row_that_starts_like_a_comment_is_kept_and_a_comment_is_counted(read, cells):
    table = read("c,y\nred,1,\n#ff0000,2,\n# checked\nred,4,\n#ff0000,3,\n")
    assert cells(table) == {"c": ["red", "#ff0000"] * 2, "y": [1, 2, 4, 3]}
    assert noted(table, "1 comment", "line 4")


@pytest.mark.parametrize(
    ("values", "word"),
    [
        (["1", "None", "2"], "zero"),
        (["1", "-", "2"], "zero"),
        (["1", "(3)", "2"], "-12"),
        (["1", "3-", "2"], "-12"),
        ([f"{n}.5 fl oz" for n in range(9)], "only the number"),
    ],
)
def test_a_reading_that_could_be_wrong_is_noted(read, values, word):
    assert noted(read(text(values)), "'c'", word)
    assert not noted(read(text(["-1", "", "2e-3", "1,000"], ";"), decimal="."), word)
