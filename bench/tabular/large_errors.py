"""Where in a user's table the recommended regressor errs most."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from bench.analysis.intervals import ALPHA
from bench.contracts import Array, Feature
from bench.data.tables import open_arrays
from bench.report import text
from bench.results import predictions
from bench.results.folder import RunFolder

_MOST_ROWS, _MOST_FEATURES, _MOST_LEVELS = 20_000, 200, 50
_FEWEST_ROWS, _STRETCHES = 20, 20


def largest_errors(run: RunFolder, tables: Path) -> list[str]:
    """For a run on one table, whose arrays are in the folder `tables`."""
    about, *others = run.info.datasets.values()
    if others or about.kind != "table" or about.design or run.recommended.empty:
        return []
    [(point, regressor)] = run.recommended[["point", "regressor"]].to_numpy()
    own = (run.results["point"] == point) & (run.results["regressor"] == regressor)
    cells = run.results["cell"][own].tolist()
    rows = predictions.read(run.folder, cells, ["row", "cluster", "y", "mean"])
    rows["square"] = (rows["y"] - rows["mean"]) ** 2
    rows = rows.assign(place=range(len(rows))).groupby("row").mean()
    if rows["cluster"].nunique() < _FEWEST_ROWS or rows["square"].nunique() < 2:
        return []
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    table = open_arrays(str(tables / f"{about.content}.npz"))
    X = table.X[np.searchsorted(table.rows.numbers, rows.index)]
    parts = dict(_parts(Feature("the prediction"), rows["mean"].to_numpy()))
    for j in _strongest(run, regressor, [feature.name for feature in table.features]):
        parts |= dict(_parts(table.features[j], X[:, j]))

    # By ranks, so that one wild row picks no place, and beyond the luck of trying so many.
    squares, ranks = rows["square"].to_numpy(), rows["square"].rank().to_numpy()
    cluster = pd.factorize(rows["cluster"])[0]
    if about.split in ("time", "blocks"):  # where a whole stretch of rows may err alike
        cluster = np.argsort(np.argsort(rows["place"])) * _STRETCHES // len(rows)
    t = {
        words: _t(ranks - ranks.mean(), part, cluster)
        for words, part in parts.items()
        if 0 < part.mean() < 1 and squares[part].mean() > squares.mean()
    }
    words = max(t, key=t.__getitem__, default="")
    if not words or special.stdtr(cluster.max(), -t[words]) > ALPHA / len(parts):
        return ["No part of the table is shown to have larger errors than the rest."]
    within, outside = (text.number(squares[p].mean() ** 0.5) for p in (parts[words], ~parts[words]))
    return [f"Its errors are largest where {words}: {within}, against {outside} elsewhere."]


def _t(values: Array, part: Array, cluster: Array) -> float:
    """Of the centred values' excess in a part, by clusters or by rows, whichever is less sure."""
    terms = values * (part - part.mean())
    by_cluster = np.bincount(cluster, terms)
    variance = max(len(by_cluster) * by_cluster.var(ddof=1), len(terms) * values.var() * part.var())
    return float(terms.sum() / variance**0.5)


def _strongest(run: RunFolder, regressor: str, names: list[str]) -> Array:
    """The places of all the features of a narrow table, and of a wide one's most used."""
    own = run.features[run.features["regressor"] == regressor]
    effects = pd.Series(names).map(own.groupby("feature")["effect"].max()).fillna(0)
    return np.argsort(-effects.to_numpy(), kind="stable")[:_MOST_FEATURES]


def _parts(feature: Feature, x: Array) -> Iterator[tuple[str, Array]]:
    """Sets of rows, each with the words for it."""
    name, known = text.name(feature.name), x[~np.isnan(x)]
    if len(known) < len(x):
        yield f"{name} is missing", np.isnan(x)
    if feature.levels is not None:
        codes, counts = np.unique(known, return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]:
            yield f"{name} is {text.name(feature.levels[int(code)])}", x == code
    elif len(known):
        for cut in np.unique(np.quantile(known, [0.1, 0.25, 0.5, 0.75, 0.9], method="lower")):
            yield f"{name} is {text.number(cut)} or less", x <= cut
            yield f"{name} is over {text.number(cut)}", x > cut
