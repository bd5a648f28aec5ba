"""`predict` as a user runs it: whether what it states is so, and what a million rows cost."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.stats import gmean

import bench
from bench_datasets.corpus import corpus, members

SET_ASIDE = 0.2
MOST_KNOWN, MOST_NEW = 500, 5000
"""After that, each side is thinned at random, so that all the tables take about 12 minutes."""
TABLES_AT_ONCE = 2
TARGET = "y"


def command(folder, *words):
    """What it says beside its output."""
    words = [sys.executable, "-m", "bench", *words]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


def as_spreadsheet(name):
    """Its groups become an identifier and its times dates. The run is told of neither."""
    table = corpus(name)
    frame = pd.DataFrame({column.name: spelt(column) for column in table.features})
    frame = frame.rename(columns={TARGET: f"feature {TARGET}"})
    frame[TARGET] = table.target.values
    if table.groups is not None:
        frame["group_id"] = [f"g{group}" for group in table.groups]
    if table.times is not None:
        days = np.unique(table.times, return_inverse=True)[1]
        frame["recorded on"] = np.datetime64("2000-01-01") + days
    return frame.dropna(subset=TARGET).reset_index(drop=True)


def spelt(column):
    if column.levels is None:
        return column.values
    codes = np.nan_to_num(column.values, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, [f"is {level}" for level in column.levels])


def set_aside(frame, folder, rng):
    """The kind of split that a run chooses for the whole table, its column, and the new rows."""
    frame.to_csv(folder / "whole.csv", index=False)
    command(folder, *f"run whole.csv --target {TARGET} --only mean --no-report --out whole".split())
    [block] = bench.load(folder / "whole").info.suite.datasets
    kind = block.split.kind
    if kind == "kfold":
        kind = "group" if "group" in block.params else "random"
    column = block.params.get(kind)
    if kind == "time":
        order = column or block.split.by
        places = frame[order] if order else frame.index.to_series()
    elif kind == "blocks":  # the middle fifth
        places = (frame.index.to_series() + round(0.4 * len(frame))) % len(frame)
    else:
        keys = [column] if column else list(frame.columns.drop(TARGET))
        units = frame.groupby(keys, dropna=False, observed=True).ngroup()
        places = pd.Series(rng.permutation(units.max() + 1)[units])
    return kind, column, places >= places.quantile(1 - SET_ASIDE, interpolation="higher")


def thinned(frame, most, rng):
    return frame.iloc[np.sort(rng.permutation(len(frame))[:most])]


def measure(name, folder):
    folder.mkdir()
    rng = np.random.default_rng(0)
    frame = as_spreadsheet(name)
    return {"table": name} | predict_new_rows(frame, *set_aside(frame, folder, rng), folder, rng)


def predict_new_rows(frame, split, column, is_new, folder, rng):
    known, new = thinned(frame[~is_new], MOST_KNOWN, rng), thinned(frame[is_new], MOST_NEW, rng)
    known.to_csv(folder / "known.csv", index=False)
    new.drop(columns=TARGET).to_csv(folder / "new.csv", index=False)
    words = f"run known.csv --target {TARGET} --split {split} --jobs 1 --no-report --out run"
    command(folder, *words.split(), *([f"--{split}", column] if column else []))
    said = command(folder, "predict", "run", "new.csv", "--out", "predicted.csv")

    y, predicted = new[TARGET].to_numpy(), pd.read_csv(folder / "predicted.csv")
    error = np.sqrt(np.mean((predicted["prediction"] - y) ** 2))
    [winner] = json.loads((folder / "run/findings.json").read_text())["recommended"].values()
    stated = float(re.search(r"typically off by (\S+)", said)[1].replace(",", ""))
    worst = re.search(r"worst period they held (\d+)%", said)
    return {
        "split": split,
        "winner": winner,
        "new rows": len(y),
        "coverage": np.mean((predicted["low"] <= y) & (y <= predicted["high"])),
        "stated coverage": float(re.search(r"intervals held ([\d.]+)%", said)[1]) / 100,
        "stated for the worst period": float(worst[1]) / 100 if worst else np.nan,
        "error over the stated": error / stated,
    }


def test_intervals_hold_and_the_stated_error_is_the_error(tmp_path, target, capsys):
    with ThreadPoolExecutor(TABLES_AT_ONCE) as pool:
        each = pool.map(lambda name: measure(name, tmp_path / name), members(part="reported"))
        tables = pd.DataFrame(each)
    with capsys.disabled():
        print("", tables.round(3).to_string(index=False), sep="\n")
    target(
        f"mean coverage, {len(tables)} tables", tables.coverage.mean(), at_least=0.93, at_most=0.97
    )
    target("mean coverage that predict stated", tables["stated coverage"].mean())
    target("least coverage", tables.coverage.min())
    for split, own in tables.groupby("split"):
        name = f"{len(own)} with a {split} split"
        target(f"mean coverage, {name}", own.coverage.mean(), at_least=0.9)
        target(f"mean coverage that predict stated, {name}", own["stated coverage"].mean())
    ratios = tables["error over the stated"]
    target("error over the stated, geometric mean", gmean(ratios), at_least=0.9, at_most=1.1)
    target("error over the stated, share within 2/3 to 3/2", ratios.between(2 / 3, 3 / 2).mean())


def measure_in_time(name, start, folder):
    folder.mkdir()
    frame = as_spreadsheet(name)
    place = frame["recorded on"].rank(pct=True)
    frame, rng = frame[place <= start + SET_ASIDE], np.random.default_rng(0)
    found = predict_new_rows(frame, "time", "recorded on", place[frame.index] > start, folder, rng)
    return {"table": name, "start": start} | found


@pytest.mark.parametrize("part", ["tuning", "reported"])
def test_intervals_hold_in_time(part, tmp_path, target, capsys):
    """One cut of a series tries one period, so each series is cut in three places."""
    series = [name for name in members(part=part) if corpus(name).times is not None]
    cuts = [(name, at, tmp_path / f"{name}-{at}") for name in series for at in (0.4, 0.6, 0.8)]
    with ThreadPoolExecutor(TABLES_AT_ONCE) as pool:
        found = pd.DataFrame(pool.map(lambda cut: measure_in_time(*cut), cuts))
    with capsys.disabled():
        print("", found.round(3).to_string(index=False), sep="\n")
    target(f"{part} series: mean coverage", found.coverage.mean(), at_least=0.9)
    target(f"{part} series: mean coverage that predict stated", found["stated coverage"].mean())
    target(f"{part} series: least coverage", found.coverage.min())


def friedman(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 20)).round(5)
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    return pd.DataFrame(X).add_prefix("x").assign(y=y + rng.normal(size=rows))


@pytest.fixture(scope="module")
def long_files(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("long"), friedman(1_000_000, seed=1)
    rows.to_csv(folder / "whole.csv", index=False)
    rows[:250_000].to_csv(folder / "quarter.csv", index=False)
    return folder


def cost_of_predicting(model, table):
    """Seconds, and the peak MB of the command and its workers together."""
    start, peak = time.perf_counter(), 0
    words = [sys.executable, "-m", "bench", "predict", model, table, "--out", f"{table}.out"]
    process = psutil.Popen(words)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6


@pytest.mark.parametrize("regressor", ["scratch-ard", "scratch-gp", "boosted-trees"])
def test_a_million_rows(regressor, long_files, project, target):
    run = bench.run(friedman(500, seed=0), target=TARGET, regressors=regressor, report=False)
    bench.export(run, "saved.model").close()
    _, quarter_mb = cost_of_predicting("saved.model", long_files / "quarter.csv")
    seconds, mb = cost_of_predicting("saved.model", long_files / "whole.csv")
    predicted = pd.read_csv(long_files / "whole.csv.out")
    y = pd.read_csv(long_files / "whole.csv", usecols=[TARGET])[TARGET]
    name = f"{regressor}, 1,000,000 × 20"
    target(f"{name}: seconds", seconds)
    target(f"{name}: peak MB", mb)
    target(f"{name}: peak over a quarter's", mb / quarter_mb, at_most=1.2)
    coverage = y.between(predicted["low"], predicted["high"]).mean()
    target(f"{name}: coverage", coverage, at_least=0.92, at_most=0.98)
