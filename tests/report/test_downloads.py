"""What the page's links hold."""

import base64
import csv
import io
import re

import pandas as pd
import pytest

from bench.report import build


def downloads(page):
    """The first of each name."""
    links = re.findall(r'download="([^"]*)" href="[^,]*,([^"]*)"', page.read_text("utf-8"))
    return {name: base64.b64decode(content) for name, content in reversed(links)}


@pytest.fixture
def tables_of(monkeypatch):
    monkeypatch.setattr(build.figures, "draw", lambda view, place: [])
    return lambda run: downloads(build.build_report(run))


def test_every_table_downloads_in_three_formats(made_up, tables_of):
    run = made_up(datasets=("one", "two"), sizes=(50, 100, 200, 400), decoys=5)
    files, page = tables_of(run), (run.folder / "report.html").read_text("utf-8")
    for extension in ("csv", "md", "tex"):
        assert page.count(f'.{extension}" href="data:') == page.count("<table>")
    assert files["miss.md"].decode() in (run.folder / "tables.md").read_text("utf-8")
    note, table = files["miss.tex"].decode().split("\n", 1)
    assert "booktabs" in note
    assert table in (run.folder / "tables.tex").read_text("utf-8")


def test_a_csv_has_the_unrounded_numbers_one_to_a_cell(made_up, tables_of):
    run = made_up(datasets=("one", "two"))
    content = tables_of(run)["one-100-training-rows-3-features-5-repeats.csv"]
    table = pd.read_csv(io.BytesIO(content), index_col="regressor")
    stated = run.standings.query("dataset == 'one'").set_index(["metric", "regressor"])
    for column, header in {"mean": "miss", "low": "miss low", "high": "miss high"}.items():
        assert table[header].to_dict() == pytest.approx(stated.loc["miss"][column].to_dict())
    seconds = stated.loc["fit_seconds"]["mean"].to_dict()
    assert table["fit time (s)"].to_dict() == pytest.approx(seconds)
    assert table["gain"]["poor"] == pytest.approx(-1, abs=0.1)  # a number, for all its minus
    assert table["miss note"].fillna("").tolist() == ["bold *", ""]


def test_users_text_stays_text_in_a_spreadsheet(made_up, tables_of):
    labels = ("=1+1", "+cmd|' /C calc'!A0", "@SUM(A1)", "-2+3", 'a,"b"\n=c', "線形")
    files = tables_of(made_up(regressors=labels, datasets=labels[:2], features=labels, decoys=5))
    cells = set()
    for content in (files[name] for name in files if name.endswith(".csv")):
        assert content.startswith(b"\xef\xbb\xbf")  # by which Excel knows UTF-8
        cells.update(*csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    assert {*(f"'{label}" for label in labels[:4]), *labels[4:]} <= cells
    risky = [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert pd.to_numeric(pd.Series(risky), errors="coerce").notna().all()


def test_no_pdf_has_a_type_3_font(made_up):
    run = made_up(regressors=("plain", "線形"), features=("Δp", "b"))
    pdfs = {k: v for k, v in downloads(build.build_report(run)).items() if k.endswith(".pdf")}
    assert len(pdfs) == len(list(run.folder.glob("figures/*.svg"))) > 4
    for content in pdfs.values():
        assert b"/FontFile2" in content
        assert b"/Type3" not in content
