import io
import math
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from scipy import stats

from bench.report import text
from bench.report.terminal import print_summary


def widest(output):
    def columns(line):
        return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)

    return max(map(columns, output.splitlines()))


def flowing(output):
    return " ".join(output.split())


@given(st.floats(-1e12, 1e12, allow_subnormal=False))
def test_a_printed_number_is_the_number(value):
    assert float(text.number(value).replace(",", "")) == pytest.approx(value, rel=5.1e-3, abs=0)


def test_numbers_that_are_not_ordinary():
    assert [text.number(v) for v in (math.nan, math.inf, 0, 0.99996)] == ["–", "∞", "0", "1.00"]
    assert [text.percent(v) for v in (0, 1e-4, 0.999, 1)] == ["0%", "<0.1%", ">99%", "100%"]


def test_a_grids_variants_are_named_as_one():
    assert text.places(["a[k=1, n=2]", "b", "a[k=1, n=3]"]) == "a[k=1, n=2, 3] and b"


@given(st.text(), st.integers(4, 30))
def test_a_clipped_label_fits(label, columns):
    clipped = text.clip(label, columns)
    assert cell_len(clipped) <= columns


def test_the_table_then_the_findings_then_the_folder(made_up, summary):
    output = summary(made_up(datasets=("one", "two"), suite={"description": "Which is it?"}))
    parts = ["Which is it?", "miss (lower is better)", "Shown to lead by miss", "run0"]
    assert sorted(parts, key=output.index) == parts
    assert re.search(
        r"regressor +one +two *\ngood +\S+ \* +\S+ \* *\npoor +[\d.]+ +[\d.]+ *\n", output
    )
    assert "gain" not in output


def test_means_and_intervals_are_those_of_the_results(made_up, summary):
    run = made_up()
    values = run.results.query("regressor == 'poor'")["miss"]
    shown = re.search(r"poor +(\S+) \((\S+), (\S+)\)", summary(run)).groups()
    ends = stats.t.interval(0.95, 4, values.mean(), stats.sem(values))
    assert [float(each) for each in shown] == pytest.approx([values.mean(), *ends], abs=0.005)


def test_a_real_failure_and_a_block_with_only_some_regressors(project, summary):
    project.write("bad.py", "from toys import Least\nclass Bad(Least):\n  def fit(s, X, y): 1 / 0")
    datasets = [
        {"use": "./toys.py:plane"},
        {"use": "./toys.py:plane", "label": "alone", "regressors": ["Least"]},
    ]
    run = project.run("./toys.py:Least", "./bad.py:Bad", datasets=datasets)
    output = flowing(summary(run))
    log = re.search(r"1 cell on plane: error: ZeroDivisionError.*\(log: (\S+)\)", output)[1]
    assert "Traceback" in (run.folder / log).read_text()
    assert "Bad error –" in output


def test_marks_and_notes(made_up, summary):
    def change(results):
        poor = results["regressor"] == "poor"
        return results.assign(cached=~poor, noisy=poor, converged=~poor | (results["repeat"] > 1))

    output = summary(made_up(change=change, notes=["Dropped 3 rows."]))
    assert re.search(r"good .*ms †", output)
    assert re.search(r"poor .*ms !~ ", output)
    assert "poor in 2 of 5 fits" in output
    assert "Dropped 3 rows." in output


def test_times_of_two_machines_are_kept_apart(made_up, summary):
    def change(results):
        slow = results["repeat"] > 2
        machine = np.where(slow, "slow CPU", "a CPU")
        return results.assign(hardware=machine, fit_seconds=np.where(slow, 0.7, 0.1))

    output = flowing(summary(made_up(change=change), full=True))
    assert set(re.findall(r"\b\d00 ms", output)) == {"100 ms", "700 ms"}
    assert "(2) on slow CPU" in output


def test_scaling_with_a_limit_and_a_withheld_exponent(made_up, summary):
    def change(results):
        late = (results["regressor"] == "poor") & (results["n"] == 1600)
        return results.assign(status=np.where(late, "timeout", "ok"), n_iter=results["n"] // 10)

    output = flowing(summary(made_up(sizes=(50, 100, 200, 400, 800, 1600), change=change), True))
    exponent, letter = re.search(r"poor (\S+) \(\S+, \S+\) – (\w) ", output).groups()
    assert float(exponent) == pytest.approx(1.5, abs=0.05)
    assert f"({letter}) the cost does not rise" in output
    assert "poor: timeout at N = 1,600" in output
    assert "5 → 80" in output


@pytest.mark.parametrize("full", [False, True])
def test_hostile_labels_stay_text(made_up, summary, hostile, full):
    output = summary(made_up(**hostile, sizes=(50, 100, 200, 400)), full)
    assert output.replace("\n", "").isprintable()
    assert widest(output) <= 80
    assert all(label in output for label in ("[bold]", "=1+1", "$x_$", "コンクリ"))
    assert full or len(output.splitlines()) <= 60


def test_a_stream_that_takes_only_ascii(made_up, monkeypatch, hostile):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    print_summary(made_up(**hostile), full=True)
    output = stream.buffer.getvalue().decode()
    assert "+/-" in output
    assert "####" in output
    assert widest(output) <= 80


MANY = [f"a rather long label, number {k}" for k in range(120)]


@pytest.mark.parametrize(
    ("settings", "admission"),
    [
        ({"regressors": MANY}, "12 of 120 regressors"),
        ({"datasets": MANY}, "over 120 datasets"),
        ({"regressors": MANY[:20], "datasets": MANY[:20]}, "of 20 regressors"),
        ({"features": MANY, "decoys": 5}, "112 more"),
        ({"notes": [" ".join(MANY[:k]) for k in range(10, 30)]}, "more findings"),
        ({"suite": {"description": "Words. " * 280}, "regressors": MANY[:12]}, "Words."),
    ],
)
def test_the_summary_fits_one_screen_and_keeps_the_answer(made_up, summary, settings, admission):
    output = summary(made_up(**settings, about={"split_reason": "Split by ward."}))
    assert len(output.splitlines()) <= 60
    assert widest(output) <= 80
    assert all(part in flowing(output) for part in (admission, "Split by ward."))
    assert re.search("- (Use|Shown to lead) ", output)


def test_a_split_that_is_also_among_the_notes_is_told_once(made_up, summary):
    about = {"split_reason": "Split by ward.", "notes": ["Split by ward."]}
    assert "- a and b: Split by ward.\n" in summary(made_up(datasets=("a", "b"), about=about))


def test_nothing_slow_is_imported(made_up):
    run = made_up(datasets=tuple("abcdefgh"), sizes=(50, 100, 200, 400), decoys=5)
    code = (
        "import sys, bench, bench.report.terminal as t, bench.report.findings as f;"
        "run = bench.load(sys.argv[1]); f.write_findings(run); t.print_summary(run, True);"
        "sys.exit(', '.join({'matplotlib', 'jinja2', 'scipy.stats'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code, run.folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
