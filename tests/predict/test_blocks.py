"""A file that is read in blocks gives what it gives when it is read whole."""

import numpy as np
import pandas as pd
import pytest

from bench.contracts import Feature, InputError
from bench_tables import blocks
from bench_tables.file import blocks_to_predict, rows_to_predict

FEATURES = [Feature("x"), Feature("kind", ("a", "b", "two\nlines", "café"))]
ROWS = 700


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(blocks, "BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(blocks, "HEAD_BYTES", 1000)


def lines(row="{i}.5,a", header="x,kind", last=()):
    return "\n".join([header, *(row.format(i=i, j=100 + i) for i in range(ROWS)), *last]) + "\n"


def cells(tables):
    numbers = np.concatenate([table.features[0].values for table in tables])
    kinds = [table.features[1] for table in tables]
    levels = [None if np.isnan(v) else kind.levels[int(v)] for kind in kinds for v in kind.values]
    return np.nan_to_num(numbers, nan=-1).tolist(), levels, sorted(tables[-1].notes)


FILES = {
    "plain": lines(),
    "a title and a note": "Our survey\n\n" + lines(last=["", "Source: our own survey"]),
    "a note after many blank rows": lines(last=[","] * 2000 + ["Source: our own survey"]),
    "the decimal comma shows only at the end": lines("1.{j};a", "x;kind", ["2,5;b"]),
    "another column shows it": lines("1.{j};a;1", "x;kind;z", ["7;b;2,5"]),
    "a decimal point shows only at the start": lines("1.{j};a", "x;kind\n2.5;b"),
    "quoted line breaks": lines('{i},"two\nlines"'),
    "inch marks": lines('{i},a,5" pipe', "x,kind,part"),
    "blank lines and gaps": lines("{i},a\n\n-999,\n,b"),
    "units": lines("{i} kg,a"),
    "prices with and without their currency": lines("${j},a", last=["5,b"] * 600),
    "blanks as separators": lines("{i}   a", "x kind"),
    "no header": lines(header="0.5,b"),
    "old line ends": lines().replace("\n", "\r"),
    "a byte order mark": lines().encode("utf-8-sig"),
    "UTF-16": lines(last=["1,café"]).encode("utf-16"),
    "cp1252 only at the end": lines(last=["1,café"] * 3).encode("cp1252"),
    "UTF-8 only at the end": lines(last=["1,café"] * 3),
}


@pytest.mark.parametrize("name", FILES)
def test_blocks_give_the_same_cells_and_notes(tmp_path, name):
    content, path = FILES[name], tmp_path / "new.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    tables, shares = zip(*blocks_to_predict(path, FEATURES, missing="-999"), strict=True)
    assert len(tables) > 2
    assert list(shares) == sorted(shares)
    assert shares[-1] == 1
    assert cells(tables) == cells([rows_to_predict(path, FEATURES, missing="-999")])


def test_a_total_below_all_the_rows_is_no_row(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(lines("a,{i}", "kind,x", [f"Total,{sum(range(ROWS))}"]))
    tables = [table for table, _ in blocks_to_predict(path, FEATURES)]
    assert cells(tables)[0] == list(range(ROWS))


def test_parquet(tmp_path):
    path, text = tmp_path / "new.parquet", ["1,250"] * (ROWS - 1) + ["2,5"]
    pd.DataFrame({"kind": ["a", "b"] * (ROWS // 2), "x": text}).to_parquet(path)
    tables = [table for table, _ in blocks_to_predict(path, FEATURES)]
    assert len(tables) > 2
    assert cells(tables) == cells([rows_to_predict(path, FEATURES)])
    assert cells(tables)[0][0] == 1.25


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(last=["oops,a", "1,a"]), f"line {ROWS + 2}, column 'x': 'oops' is not a number"),
        (lines(last=["1,a,b", "1,a"]), f"line {ROWS + 2} has 3 cells"),
        (lines(last=['1,"a', *["2,b"] * 900]), f"line {ROWS + 2}: a quote"),
        (lines("{j} kg,a", last=["5 g,a"] * 900), "not written like the"),
        (lines("1.{j};a", "x;kind"), "set `decimal`"),
    ],
    ids=["a word", "a spare cell", "an open quote", "two units", "an unknown mark"],
)
def test_a_fault_far_down_is_refused_with_its_line(tmp_path, content, message):
    (path := tmp_path / "new.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        list(blocks_to_predict(path, FEATURES))


def test_a_unit_that_changes_just_between_blocks_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 7 * 200 - 1)
    (path := tmp_path / "new.csv").write_text("x,kind\n" + "5 kg,a\n" * 200 + "5 mg,a\n" * 200)
    with pytest.raises(InputError, match="line 202, column 'x': '5 mg' is not written like"):
        list(blocks_to_predict(path, FEATURES))
