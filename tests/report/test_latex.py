"""tables.tex, compiled as a paper would compile it."""

import re
import shutil
import string
import subprocess

import pytest

from bench.report import build, latex
from bench.report.blocks import Entry, Table
from bench.report.latex.characters import ems, escaped

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.fixture
def compiled(tmp_path):
    def log(body, points=10):
        start = rf"\documentclass[{points}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}"
        (tmp_path / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}\n", "utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
        output = (tmp_path / "paper.log").read_text("latin-1")
        assert done.returncode == 0, re.findall(r"^!.*\n.*\n.*", output, re.M)[:3]
        return output

    return log


@pytest.fixture
def tables_of(monkeypatch):
    def tables(run):
        monkeypatch.setattr(build.figures, "draw", lambda view, place: [])
        return (build.build_report(run).parent / "tables.tex").read_text("utf-8")

    return tables


def misfits(log):
    return re.findall(r"^Overfull.*|Float too large.*|Missing character.*", log, re.M)


def test_a_misfit_is_noticed(compiled):
    floats = r"\begin{table}\rule{346pt}{1pt}\end{table}\begin{table}\rule{1pt}{551pt}\end{table}"
    assert len(misfits(compiled(floats))) == 2


def test_a_large_field_fits_the_page_whole(field, tables_of, compiled):
    tables = tables_of(field())
    assert misfits(compiled(tables)) == misfits(compiled(tables, points=12)) == []
    labels = re.findall(r"\\label\{(.*)\}", tables)
    assert len(set(labels)) == len(labels) == tables.count(r"\begin{table}")

    parts = [each for each in tables.split(r"\begin{table}") if r"\label{tab:miss" in each]
    assert len(parts) <= 5
    assert all(re.search(r"\\caption.*\$\\pm\$ half the width of its 95", part) for part in parts)
    assert sum(part.count(r"$\pm$\,") for part in parts) == 42 * 16 - 9  # nine were declined


def test_a_run_on_one_table_fits(made_up, tables_of, compiled):
    features = [f"concentration_of_additive_{k}_in_kg_per_m3" for k in range(70)]
    regressors = [f"scratch-gp[kernel=matern52, restarts={k}]" for k in range(9)]
    run = made_up(regressors=regressors, features=features, decoys=5, repeats=10)
    assert misfits(compiled(tables_of(run))) == []


def test_a_sweep_fits(made_up, tables_of, compiled):
    run = made_up(regressors=tuple("abcdef"), datasets=("x", "y"), sizes=(50, 100, 200, 400, 800))
    assert misfits(compiled(tables_of(run))) == []


def test_any_label_is_text(made_up, hostile, tables_of, compiled):
    labels = (*hostile["regressors"], r"\undefined{", "W" * 200, "Δp ≤ 5°, naïve, ą", "*", "^^5c")
    settings = hostile | {"regressors": labels, "datasets": labels[3:]}
    tables = tables_of(made_up(**settings, repeats=2, suite={"baseline": "W" * 200}))
    assert misfits(compiled(tables)) == []


def test_labels_are_escaped_and_numbers_get_a_minus():
    rows = [[Entry(r"[a]_$x$ & 5% <i>--"), Entry("-1e-5", -1e-5, "± 2", "*", strong=True)]]
    content = latex.document([Table("{title}", ["name", "r^2"], rows, ["First.", "Second."])])
    assert r"{[}a{]}\_\$x\$ \& 5\% \textless{}i\textgreater{}-{}- & " in content
    assert r"\textbf{$-$1e-5}\smash{\textsuperscript{$\ast$}}\,$\pm$\,2 \\" in content
    assert "\\caption{\\{title\\}. First.}\n\\label{tab:title}" in content


@pytest.mark.parametrize("bold", [False, True])
def test_no_character_is_wider_than_reckoned(compiled, bold):
    characters = string.printable[:94] + "±†‡…–∞→≥×ΦæÆß"
    font = r"\fontsize{7}{8}\selectfont" + (r"\bfseries" if bold else "")
    body = "\n".join(rf"\setbox0\hbox{{{escaped(c)}}}\typeout{{is \the\wd0}}" for c in characters)
    widths = re.findall(r"^is ([\d.]+)pt", compiled(f"{font}\n{body}\n."), re.M)
    pairs = zip(characters, map(float, widths), strict=True)
    assert {c: width / 7 for c, width in pairs if width > 7 * ems(c, bold)} == {}
