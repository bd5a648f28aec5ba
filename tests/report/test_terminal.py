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
from scipy import stats

import bench
from bench.report import text
from bench.report.terminal import print_summary


def widest(output):
    def columns(line):
        return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)

    return max(map(columns, output.splitlines()))


@given(st.floats(-1e12, 1e12, allow_subnormal=False), st.floats(1e-9, 1e3))
def test_a_printed_estimate_is_the_number(mean, relative):
    half = abs(mean) * relative
    shown, shown_half = map(float, text.estimate(mean, mean + half).split(" ± "))
    assert shown == pytest.approx(mean, rel=6e-3, abs=0)
    assert shown_half == pytest.approx(half, rel=0.5, abs=0)


def test_numbers_that_are_not_ordinary():
    assert [text.estimate(v, math.nan) for v in (math.nan, math.inf, 0)] == ["–", "∞", "0"]


@given(st.text(), st.integers(4, 30))
def test_a_clipped_label_fits(label, columns):
    clipped = text.clip(label, columns)
    assert text.width(clipped) <= columns
    assert clipped.isprintable()


def test_means_and_intervals_are_those_of_the_results(made_up, summary):
    run = made_up()
    values = run.results.query("regressor == 'poor'")["miss"]
    mean, half = re.search(r"poor +(\S+) ± (\S+)", summary(run)).groups()
    assert float(mean) == pytest.approx(values.mean(), abs=0.005)
    assert float(half) == pytest.approx(stats.t.ppf(0.975, 4) * stats.sem(values), abs=0.005)


def test_the_polynomials_weights_are_shown(project, summary):
    output = summary(bench.run("map", report=False))
    assert re.search(r"x0\^5 +-253\.7801 +-0\.8058 +-0\.4987 +0\.0021", output)
    assert widest(output) <= 80


def test_a_real_failure_and_a_block_with_only_some_regressors(project, summary):
    project.write("bad.py", "from toys import Least\nclass Bad(Least):\n  def fit(s, X, y): 1 / 0")
    datasets = [
        {"use": "./toys.py:plane"},
        {"use": "./toys.py:plane", "label": "alone", "regressors": ["Least"]},
    ]
    run = project.run("./toys.py:Least", "./bad.py:Bad", datasets=datasets)
    output = " ".join(summary(run).split())
    log = re.search(r"Bad, 1 cell on plane: error: ZeroDivisionError.*\(log: (\S+)\)", output)[1]
    assert "Traceback" in (run.folder / log).read_text()
    assert "Bad" not in output[output.index("alone:") : output.index("Failures")]


def test_marks_and_notes(made_up, summary):
    def change(results):
        poor = results["regressor"] == "poor"
        return results.assign(cached=~poor, noisy=poor, converged=~poor | (results["repeat"] > 1))

    output = summary(made_up(change=change, notes=["Dropped 3 rows."]))
    assert re.search(r"good .*†", output)
    assert not re.search(r"poor .*†", output)
    assert re.search(r"poor .*~", output)
    assert "poor in 2 of 5 fits" in output
    assert "Dropped 3 rows." in output


def test_times_of_two_machines_are_kept_apart(made_up, summary):
    def change(results):
        slow = results["repeat"] > 2
        machine = np.where(slow, "slow CPU", "a CPU")
        return results.assign(hardware=machine, fit_seconds=np.where(slow, 0.7, 0.1))

    output = summary(made_up(change=change))
    assert "100 ± 0" in output
    assert "700 ± 0" in output
    assert "(2) on slow CPU" in output


def test_scaling_with_a_limit_and_a_withheld_exponent(made_up, summary):
    def change(results):
        late = (results["regressor"] == "poor") & (results["n"] == 1600)
        return results.assign(status=np.where(late, "timeout", "ok"), n_iter=results["n"] // 10)

    output = summary(made_up(sizes=(50, 100, 200, 400, 800, 1600), change=change))
    exponent, letter = re.search(r"poor +(\S+) \(\S+–\S+\) +– (\w)", output).groups()
    assert float(exponent) == pytest.approx(1.5, abs=0.05)
    assert f"({letter}) the cost does not rise" in output
    assert "poor: timeout at N = 1,600" in output
    assert "5 → 80" in output


def test_hostile_labels_stay_text(made_up, summary, hostile):
    output = summary(made_up(**hostile, sizes=(50, 100, 200, 400)))
    assert output.replace("\n", "").isprintable()
    assert widest(output) <= 80
    assert all(label in output for label in ("[bold]", "=1+1", "$x_$", "コンクリ"))


def test_a_stream_that_takes_only_ascii(made_up, monkeypatch, hostile):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    print_summary(made_up(**hostile))
    output = stream.buffer.getvalue().decode()
    assert "+/-" in output
    assert "####" in output
    assert widest(output) <= 80


@pytest.mark.parametrize(
    ("settings", "admission"),
    [
        ({"regressors": [f"model[alpha={k}]" for k in range(300)]}, "20 of 300 regressors"),
        ({"datasets": [f"table {k}" for k in range(300)]}, "8 of 300 datasets"),
        ({"features": [f"x{j}" for j in range(1000)]}, "largest of 990 others"),
        ({"features": [f"x{j}" for j in range(1000)], "decoys": 5}, "20 of 1,000 columns"),
    ],
)
def test_length_is_bounded(made_up, summary, settings, admission):
    output = summary(made_up(**settings))
    assert admission in output
    assert len(output.splitlines()) < 200
    assert widest(output) <= 80


def test_a_large_relevance_file_is_read_in_parts(made_up, summary, monkeypatch, hostile):
    run = made_up(**hostile)
    whole = summary(run)
    monkeypatch.setattr("bench.report.relevance_file.READ_WHOLE_BYTES", 0)
    monkeypatch.delattr(type(run), "relevance")
    assert "matters" in whole
    assert summary(bench.load(run.folder)) == whole


def test_nothing_slow_is_imported(made_up):
    run = made_up(datasets=tuple("abcdefgh"), sizes=(50, 100, 200, 400), decoys=5)
    code = (
        "import sys, bench, bench.report.terminal as t; t.print_summary(bench.load(sys.argv[1]));"
        "sys.exit(', '.join({'matplotlib', 'jinja2', 'scipy.stats'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code, run.folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
