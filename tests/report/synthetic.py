"""Run folders of any size and content, written without fitting anything."""

import json

import numpy as np
import pandas as pd

import bench
from bench.analysis.scaling import scaling_laws
from bench.results.columns import CELL_COLUMNS, RELEVANCE_COLUMNS, RESULT_COLUMNS
from bench.results.frames import write_frame
from bench.results.info import RunInfo, write_info

METRICS = {
    "miss": {"best": "low", "ranked": True, "needs": ["y", "mean"], "summary": "How far off."},
    "gain": {"best": "high", "ranked": True, "needs": ["y", "mean", "std"]},
    "share": {"best": 0.95, "ranked": False, "needs": ["y", "mean", "std"]},
}
BLANKS = {"text": "", "int64": 0, "bool": False}
DETAILED_CELLS = 1000


def write_run(
    folder,
    regressors=("good", "poor"),
    datasets=("data",),
    features=("a", "b", "c"),
    repeats=5,
    sizes=(),
    decoys=0,
    change=lambda results: results,
    families=None,
    blocks=None,
    about=None,
    suite=None,
    **info,
):
    """Regressor k misses by about k + 1, and takes time N^(1 + k/2). Feature j has share ∝ 1/4ʲ.

    Guessing the mean misses by 4. `families` is by regressor, and `blocks` has further keys of each
    dataset's block. `about` is added to each dataset's part of run.json, and `info` to the whole.
    """
    rng = np.random.default_rng(0)
    results = change(_results(rng, regressors, datasets, repeats, sizes, len(features), decoys))
    results = results.assign(squared_error=results["miss"].clip(upper=1e100) ** 2)
    ok = results[results["status"] == "ok"]
    (folder / "details" / "logs").mkdir(parents=True)
    write_frame(folder / "results.csv", results)
    write_frame(folder / "relevance.csv", _relevance(rng, ok, features, decoys))
    with (folder / "details" / "cells.jsonl").open("w") as file:
        for cell in ok["cell"][ok["repeat"] == 0][:DETAILED_CELLS]:
            file.write(json.dumps({"cell": cell, **_details(rng, features)}) + "\n")
    kind = {"kind": "table" if decoys else "generator", "target": "price"} | (about or {})
    environment = {"python": "3", "platform": "any", "cpu": "a CPU", "cores": 1, "blas": []}
    settings = {
        "datasets": [
            {"use": "made-up", "decoys": decoys, **(blocks or {}).get(label, {})}
            for label in datasets
        ],
        "regressors": [{"use": "toy", "family": (families or {}).get(r)} for r in regressors],
    }
    content = {
        "identity": "",
        "name": datasets[0],
        "suite": settings | (suite or {}),
        "base": ".",
        "command": f"python -m bench run {datasets[0]}",
        "started": "2020-01-01T00:00:00",
        "finished": "2020-01-01T00:01:00",
        "cells": len(results),
        "jobs": 1,
        "threads": [1],
        "scheduler": None,
        "metrics": METRICS,
        "axes": {"dataset": ["n"] if sizes else [], "regressor": []},
        "environment": environment | {"libraries": {}},
        "code": {},
        "datasets": {label: kind | {"block": k, "params": {}} for k, label in enumerate(datasets)},
        "regressors": {label: {"block": k, "params": {}} for k, label in enumerate(regressors)},
        "notes": [],
    }
    write_info(folder, RunInfo.model_validate(content | info))
    run = bench.load(folder)
    write_frame(folder / "scaling.csv", scaling_laws(run.results))
    write_frame(folder / "ranking.csv", run.ranks)
    return bench.load(folder)


def _results(rng, regressors, datasets, repeats, sizes, m, decoys):
    levels = [datasets, sizes or [100], range(repeats), range(len(regressors))]
    cells = pd.MultiIndex.from_product(levels, names=["dataset", "n", "repeat", "k"]).to_frame(
        False
    )
    k, noise = cells.pop("k"), rng.standard_normal((3, len(cells)))
    labels = np.array(regressors, dtype=object)[k]
    blanks = {name: BLANKS.get(kind, np.nan) for name, kind in RESULT_COLUMNS.items()}
    return cells.assign(**{name: v for name, v in blanks.items() if name not in cells}).assign(
        cell=range(len(cells)),
        point="n=" + cells["n"].astype(str) if sizes else "",
        sweep="n" if sizes else "",
        timed=bool(sizes),
        regressor=labels,
        regressor_block=labels,
        dataset_block=cells["dataset"],
        family=cells["dataset"],
        m=m,
        decoys=decoys,
        threads=1,
        hardware="a CPU",
        status="ok",
        fit_seconds=1e-2 * (cells["n"] / 300) ** (1 + k % 5 / 2) * np.exp(0.01 * noise[0]),
        predict_seconds=1e-4,
        peak_mb=cells["n"] / 50,
        miss=k + 1 + 0.05 * noise[1],
        gain=-k + 0.05 * noise[2],
        share=0.9,
        n_test=300,
        overlap=0.0,
        baseline_error=16.0,
    )


def _relevance(rng, cells, features, decoys):
    names = [*features, *(f"(decoy {j + 1})" for j in range(decoys))]
    share = 0.25 ** np.arange(len(names), dtype=float) * (np.arange(len(names)) < 2) / 1.25
    table = cells[list(CELL_COLUMNS)].iloc[np.arange(len(cells)).repeat(len(names))]
    truth = np.tile(share, len(cells))
    effect = truth + 1e-3 * rng.random(len(table))
    blanks = {name: BLANKS.get(kind, np.nan) for name, kind in RELEVANCE_COLUMNS.items()}
    return table.assign(**{name: v for name, v in blanks.items() if name not in table}).assign(
        feature=np.tile(np.array(names, dtype=object), len(cells)),
        decoy=np.tile(np.arange(len(names)) >= len(features), len(cells)),
        native=2 * effect,
        effect=effect,
        truth=np.nan if decoys else truth,
        gain=100 * truth if decoys else np.nan,
        gain_variance=1.0,
        gain_claimed=100 * effect,
    )


def _details(rng, features):
    y, x = rng.standard_normal(300), np.linspace(-2, 2, 15)
    weights = rng.standard_normal(len(features)).tolist()
    return {
        "predictions": {
            "y": y.tolist(),
            "mean": (y + 0.3 * rng.standard_normal(300)).tolist(),
            "std": rng.uniform(0.25, 0.35, 300).tolist(),
        },
        "weights": {
            "names": features,
            "mean": weights,
            "std": [0.1] * len(features),
            "intercept": 1,
        },
        "responses": {
            name: {"x": x.tolist(), "y": (slope * x).tolist()}
            for name, slope in zip(features, (1, -0.5), strict=False)
        },
    }
