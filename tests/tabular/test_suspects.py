"""Mistyped values are named, and set aside if the user asks; long tails are left alone."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.contracts import Feature, InputError
from bench.tabular.suspects import find_suspects

LONG_TAILS = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "long_tails.py")
drawn = LONG_TAILS["drawn"]
FEATURES = [Feature(f"x{j}") for j in range(4)]


def set_aside(X, y):
    return [(s.row, s.feature) for s in find_suspects(FEATURES, X, y) if not s.is_explained]


@pytest.mark.parametrize("rows", [20, 150, 6000])
@pytest.mark.parametrize("table", ["plane", "log-normal", "counts", "share"])
def test_slips_are_found_at_any_size(table, rows):
    X, y = drawn(table, rows)
    y[3], X[5, 0], X[8, 3] = 1000 * y.max(), -500, 999
    X[1, 1] = np.nan
    assert set_aside(X, y) == [(3, None), (5, 0), (8, 3)]


def test_a_large_slip_does_not_hide_smaller_ones():
    X, y = drawn("plane", 200)
    y[:4] = 1e9, -300, 30, 30
    assert set_aside(X, y) == [(row, None) for row in range(4)]


@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_target_that_is_far_too_small_is_found(seed):
    X, y = drawn("mildly log-normal", 200, seed)
    y[4] /= 1000
    assert set_aside(X, y) == [(4, None)]


def test_long_tails_are_rarely_taken_for_slips():
    draws = [(name, rows) for name in LONG_TAILS["TABLES"] for rows in (40, 120, 400)]
    assert sum(bool(set_aside(*drawn(*draw))) for draw in draws) <= 1


@pytest.mark.parametrize("table", ["rare flag", "real extreme"])
def test_an_extreme_that_the_features_explain_is_kept(table):
    assert not any(set_aside(*drawn(table, 100, seed)) for seed in range(6))


def test_an_ordinary_target_is_not_blamed_for_a_poor_extrapolation():
    assert not any(set_aside(*drawn("wavy log-normal", 300, seed)) for seed in range(20))


def test_many_far_values_are_part_of_the_data():
    X, y = drawn("plane", 400)
    y[:40] += 500
    assert not set_aside(X, y)


def test_a_slips_share_of_the_error():
    X, y = drawn("plane", 400)
    y[3] += 20
    [slip] = find_suspects(FEATURES, X, y)
    assert slip.share == pytest.approx(20**2 / (20**2 + 399 * 0.5**2), abs=0.04)


def test_slips_that_are_set_aside_decide_neither_a_run_nor_its_predictions(project):
    X, y = drawn("plane", 150)
    clean = pd.DataFrame(X, columns=[f.name for f in FEATURES]).assign(y=y)
    typed = clean.copy()
    typed.loc[7, "y"], typed.loc[20, "x0"] = 200, 500
    project.write("typed.csv", "# measured in May\n" + typed.to_csv(index=False))
    run = bench.run(
        "typed.csv", target="y", regressors=["scratch-ard"], suspects="set-aside", report=False
    )
    note = run.info.datasets["typed"].warnings[0]
    assert "line 10 has 'y' = 200" in note
    assert "line 23 has 'x0' = 500" in note
    assert run.results["rmse"].mean() == pytest.approx(0.5, abs=0.08)
    assert list(run.features.query("verdict == 'matters'")["feature"]) == ["x0", "x1"]
    assert np.std(run.fit_best().predict(clean) - y) == pytest.approx(0.5, abs=0.08)

    saved = (run.folder / "suite.toml").read_text("utf-8")
    refusing = project.write("keep.toml", saved.replace('"set aside"', '"keep"'))
    kept = bench.run(refusing, report=False).results
    assert kept["rmse"].mean() > 5
    assert set(kept["family"]) == set(run.results["family"])  # one table is not two datasets


def test_generated_data_has_no_suspects_to_set_aside(project):
    with pytest.raises(InputError, match="suspects: this is for a table"):
        project.run(datasets=[{"use": "./toys.py:plane", "suspects": "set aside"}])
