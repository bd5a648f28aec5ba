"""Workbooks, Parquet, ARFF, DataFrames, large files, and what is no table at all."""

import datetime
import gzip
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.contracts import InputError
from bench_tables import memory
from bench_tables.file import file

EXPECTED = {"a": [1.234, None, 3], "kind": ["x y", "z", "x y"], "ok": [1, 0, 1], "y": [2, 1, 5]}
FRAME = pd.DataFrame(
    {"day": pd.date_range("2024-01-01", periods=3), **EXPECTED, "ok": [True, False, True]}
)
DAY = datetime.date(2024, 1, 1)
SHEET = [
    list(FRAME),
    [DAY, 1.234, "x y", True, 2],
    [DAY, None, "z", False, 1],
    [DAY, 3, "x y", True, 5],
]


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def test_a_workbook_gives_its_table_among_titles_and_notes(read, cells):
    offset = [[], [None, "Survey"], [], *([None, *row] for row in SHEET), [], [None, "Note: draft"]]
    saved = workbook(notes=[["y", "what is predicted"], ["a", "a size"]], data=offset)
    table = read(saved, "misnamed.xls", target="y")
    assert cells(table) == EXPECTED
    assert table.notes[0] == "Read sheet 'data'; `sheet` can choose 'notes'."


def test_a_sheet_is_chosen_by_the_target_or_the_setting(read, cells):
    saved = workbook(first=[["p", "q"], [1, 2], [3, 5]], second=SHEET)
    assert cells(read(saved, target="y")) == cells(read(saved, sheet="SECOND")) == EXPECTED
    with pytest.raises(InputError, match=r"no sheet 'third'.*'first', 'second'"):
        read(saved, sheet="third")


def test_a_workbooks_numbers_are_not_reread_under_a_decimal_comma(read, cells):
    saved = workbook(data=[["a", "y"], [1.234, "1,5"], ["2,5", "2,5"]])
    assert cells(read(saved)) == {"a": [1.234, 2.5], "y": [1.5, 2.5]}


def test_a_stray_cell_is_placed_by_sheet_and_row(read):
    with pytest.raises(InputError, match="sheet 'data', row 5, column 'a': 'oops'"):
        read(workbook(data=[[], ["a", "y"], [1, 2], [3, 4], ["oops", 5]]))


def test_frames_and_parquet_keep_their_types(read, cells):
    assert cells(file(FRAME)) == cells(read(FRAME.to_parquet(), "t.parquet")) == EXPECTED
    assert cells(file(FRAME.convert_dtypes())) == EXPECTED
    assert cells(file(FRAME.astype({"ok": int}).astype({"ok": "category"})))["ok"] == list("101")
    assert file(FRAME).sources is None


def test_a_frames_index_can_give_the_time():
    assert np.diff(file(FRAME.set_index("day"), time="day").times).tolist() == [86_400] * 2


def test_arff_declares_names_and_categories(read, cells):
    saved = (
        "% a comment\n@RELATION r\n@attribute 'the size' real\n@attribute doors {2,4}\n"
        "@attribute kind string\n@attribute y numeric\n\n@data\n% rows\n"
        "1.5, 2, 'x, y', 2\n?,4,'it\\'s',1\n3,2,'x, y',5\n"
    )
    assert cells(read(saved, "t.arff")) == {
        "the size": [1.5, None, 3],
        "doors": ["2", "4", "2"],
        "kind": ["x, y", "it's", "x, y"],
        "y": [2, 1, 5],
    }


def test_arff_is_read_as_weka_specifies(read, cells):
    saved = (
        "@relation r\n@attribute day date \"dd.MM.yy 'at' HH\" % when\n@attribute region {EU,NA}\n"
        "@attribute release {1.1,1.10}\n@attribute y numeric\n@data\n"
        "'02.01.70 at 09',NA,1.10,1 % checked\n% 'x',EU,1.1,9\n"
        "\"01.02.68 at 10\",EU,1.1,2, {5}\n'01.01.70 at 09'\t?\t1.1\t3\n"
    )
    table = read(saved, "t.arff", time="day")
    assert cells(table) == {
        "region": ["NA", "EU", None],
        "release": ["1.10", "1.1", "1.1"],
        "y": [1, 2, 3],
    }
    assert np.argsort(table.times).tolist() == [1, 2, 0]


def test_a_merged_cell_fills_its_range_but_a_title_does_not(read, cells):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    rows = [["Trial"], ["dose", "y"], [5, 1], [None, 2], [10, 4], [None, 5], ["Note: a draft"]]
    for row in rows:
        book.active.append([None, *row])
    for merged in ("B1:C1", "B3:B4", "B5:B6", "B7:C7"):
        book.active.merge_cells(merged)
    book.save(saved)
    assert cells(read(saved.getvalue())) == {"dose": [5, 5, 10, 10], "y": [1, 2, 4, 5]}


def test_a_workbooks_durations_are_seconds(read, cells):
    rows = [[datetime.timedelta(hours=h), datetime.time(0, h, 30)] for h in (1, 30, 2)]
    table = read(workbook(data=[["wait", "lap"], *rows]))
    assert cells(table) == {"wait": [3600, 108_000, 7200], "lap": [90, 1830, 150]}


BODY = "a,kind,ok,y\n" + "1.5,u,True,2\n3,v,False,1\n"
LATE = {
    "gaps": ("NA,,,\n,,,\n\n?,u,True,\n", [None, None]),
    "a comment": ("# checked\n7,u,True,1\n", [7]),
    "a footer": ("Source: us\n", []),
    "a missing mark": ("-,u,True,1\n", [None]),
    "a line break": ('7,"u\nv",True,1\n', [7]),
    "a spare separator": ("7,u,True,1,\n8,u,True,1\n", [7, 8]),
    "a stray": ('1,"u\nv",True,1\n\noops,u,True,1\n2,u,True,1\n', 4),
    "an infinity": ("\ninf,u,True,1\n", 2),
    "a short row": ("1,u\n2,u,True,1\n", 1),
    "a long row": ("1,u,True,1,5\n2,u,True,1\n", 1),
    "an open quote": ('1,"u,True,1\n2,u,True,1\n', 1),
    "ditto marks": ('1,",True,1\n2,",True,1\n3,u,True,1\n', 1),
}


@pytest.mark.parametrize("rows", [10, 100_000])
@pytest.mark.parametrize("late", LATE)
def test_what_comes_late_is_read_or_refused_alike_at_any_size(read, late, rows):
    header, pair = BODY.split("\n", 1)
    ending, expected = LATE[late]
    saved = f"Title\n\n{header}\n{pair * (rows // 2)}{ending}"
    if isinstance(expected, int):
        with pytest.raises(InputError, match=rf"line {3 + rows + expected}\b"):
            read(saved)
    else:
        late_values = read(saved).features[0].values[rows:]
        np.testing.assert_array_equal(late_values, np.array(expected, float))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_far_into_a_file_decides_its_encoding(read, encoding):
    half = "Bern,1\nChur,2\n" * 200_000
    table = read(f"town,y\n{half}Zürich,3\n{half}".encode(encoding))
    assert table.features[0].levels == ("Bern", "Chur", "Zürich")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (gzip.compress(b"a,y\n1,2\n"), "compressed; unpack it"),
        (workbook(data=SHEET)[:900], "cannot be opened as a workbook"),
        (workbook(), "is empty"),
        (FRAME.to_parquet()[:-9], "cannot be read as Parquet"),
        ("<!DOCTYPE html><p>Sign in", "is a web page"),
        ('[{"a": 1, "y": 2}]', "is JSON"),
        (bytes(range(256)), "`encoding`"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "line 4: sparse ARFF"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_what_is_no_table_is_named(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


def test_paths_that_are_no_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        file(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        file(tmp_path)


@pytest.mark.parametrize("saved", [BODY, workbook(data=SHEET), FRAME.to_parquet()], ids=range(3))
def test_a_file_too_large_for_memory_is_refused(read, monkeypatch, saved):
    monkeypatch.setattr(memory, "free_memory_mb", lambda: 1e-5)
    with pytest.raises(InputError, match="GB of memory"):
        read(saved)


PIECES = ["1", "2.5", "3,5", "a", "y", "", " ", "NA", '"', "#", "2024-01-01", "1e999", "Total", ";"]


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=2, max_size=3), max_size=6))
def test_any_text_gives_a_sound_table_or_a_message(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(",".join, rows)))
    with suppress(InputError):
        table = file(path)
        assert {len(column.values) for column in table.features} == {len(table.target.values)}
        assert not any(np.isinf(column.values).any() for column in table.features)


@pytest.mark.parametrize(
    ("name", "given", "rows", "targets", "features"),
    [
        ("winequality-red.csv", {"target": "quality"}, 1599, 1599, 11),
        ("auto-mpg.data", {"target": "0"}, 398, 398, 7),
        ("ENB2012_data.xlsx", {"target": "Y1", "drop": "Y2"}, 768, 768, 8),
        ("airquality.csv", {"target": "Ozone"}, 153, 116, 5),
        ("AirQualityUCI.csv", {"target": "C6H6(GT)", "missing": "-200"}, 9357, 8991, 12),
        ("SSDSE-C-2025.csv", {"target": "LB011001"}, 48, 48, 225),
    ],
)
def test_public_files_as_saved(public_data, name, given, rows, targets, features):
    table = file(public_data / "as-saved" / name, **given)
    values = table.target.values
    assert (len(values), np.isfinite(values).sum(), len(table.features)) == (
        rows,
        targets,
        features,
    )
    assert all(column.levels is None for column in table.features)
