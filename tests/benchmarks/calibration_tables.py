"""Tables of y and columns whose names say whether y depends on them: `real ...` or `null ...`."""

import zlib
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

SPLITS = {"group": "site", "time": "day"}


def dataset_blocks(folder, kind, draw, count):
    """So many tables of one kind as files, each split and judged as a user's table is."""
    for number in range(count):
        table, label = (
            draw(np.random.default_rng([zlib.crc32(kind.encode()), number])),
            f"{kind} #{number}",
        )
        table.to_csv(path := folder / f"{label}.csv", index=False)
        split = {option: name for option, name in SPLITS.items() if name in table}
        params = {"path": str(path), "target": "y", **split}
        block = {"use": "file", "label": label, "params": params, "feature_verdicts": True}
        yield block | ({"repeats": 10} if "time" in split else cross_validation(len(table)))


def cross_validation(rows):
    return {"split": {"kind": "kfold"}, "repeats": 4 if rows <= 200 else 2 if rows <= 2000 else 1}


def of_the_most_accurate(run, table):
    chosen = run.recommended[["dataset", "most_accurate"]]
    return table.merge(chosen.rename(columns={"most_accurate": "regressor"}))


def nulls_of(rng, rows, count):
    draws = [rng.normal, rng.uniform, rng.lognormal]
    return {f"null {k}": draws[k % 3](size=rows) for k in range(count)}


def _levels(codes):
    return np.char.add("level ", codes.astype(str))


def _beside(rng, x, correlation):
    return correlation * x + np.sqrt(1 - correlation**2) * rng.normal(size=len(x))


def pure_noise(rng):
    return pd.DataFrame({**nulls_of(rng, 200, 10), "y": rng.normal(size=200)})


def short(rng):
    x = rng.normal(size=12)
    return pd.DataFrame({"real": x, **nulls_of(rng, 12, 3), "y": 3 * x + rng.normal(size=12)})


def one_line(rng, weight=0.7):
    x = rng.normal(size=150)
    return pd.DataFrame(
        {"real": x, **nulls_of(rng, 150, 4), "y": weight * x + rng.normal(size=150)}
    )


def friedman(rng, rows=375, nulls=5):
    a, b, c, d, e = x = rng.random((5, rows))
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=rows)
    real = {f"real {k}": column for k, column in enumerate(x)}
    return pd.DataFrame({**real, **nulls_of(rng, rows, nulls), "y": y})


def categories(rng):
    x = rng.normal(size=300)
    nulls = {
        f"null {count}": _levels(rng.integers(count, size=300)) for count in (2, 3, 12, 40, 80)
    }
    return pd.DataFrame({"real": x, **nulls, "y": x + rng.normal(size=300)})


def correlated(rng):
    x = rng.normal(size=200)
    nulls = {f"null {r}": _beside(rng, x, r) for r in (0.5, 0.7, 0.75, 0.9, 0.95, 0.99)}
    return pd.DataFrame({"real": x, **nulls, "y": 2 * x + rng.normal(size=200)})


def useless_groups(rng):
    x, *hidden = rng.normal(size=(3, 200))
    nulls = {
        f"null {r} {k}": _beside(rng, common, r)
        for common, r in zip(hidden, (0.95, 0.995), strict=True)
        for k in range(4)
    }
    return pd.DataFrame({"real": x, **nulls, "y": x + rng.normal(size=200)})


def sites(rng):
    site, x = np.arange(300) // 10, rng.normal(size=300)
    nulls = {f"null {k}": rng.normal(size=30)[site] for k in range(5)}
    y = 2 * x + rng.normal(size=30)[site] + 0.5 * rng.normal(size=300)
    return pd.DataFrame({"real": x, **nulls, "site": site, "y": y})


def curved_sites(rng):
    """Flexible models win here, and can learn each site's noise from the one useless column."""
    site, x = np.arange(300) // 10, rng.normal(size=300)
    y = 3 * np.cos(2 * x) + rng.normal(size=30)[site] + 0.5 * rng.normal(size=300)
    return pd.DataFrame({"real": x, "null": rng.normal(size=30)[site], "site": site, "y": y})


def drifting(rng):
    x, (drift, *walks) = rng.normal(size=300), rng.normal(size=(6, 300)).cumsum(axis=1)
    nulls = {f"null {k}": walk for k, walk in enumerate(walks)}
    y = 2 * x + 0.1 * drift + 0.5 * rng.normal(size=300)
    return pd.DataFrame({"real": x, **nulls, "day": np.arange(300), "y": y})


def spectra(rng):
    """Six overlapping bands; y is the height of the one at 1070 nm."""
    nm, heights = np.arange(900, 1300, 2), rng.normal(size=(60, 6))
    X = heights @ np.exp(-0.5 * ((nm - np.arange(930, 1300, 70)[:, None]) / 35) ** 2)
    table = pd.DataFrame(X + rng.normal(0, 0.002, X.shape), columns=[f"nm{k}" for k in nm])
    return table.assign(y=heights[:, 2] + 0.5 * rng.normal(size=60))


def wide(rng, columns=20_000):
    X = rng.normal(size=(200, columns)).round(4)
    names = [f"{'real' if j < 3 else 'null'} {j}" for j in range(columns)]
    return pd.DataFrame(X, columns=names).assign(y=2 * X[:, :3].sum(axis=1) + rng.normal(size=200))


def faint(rng, kind, p=(1e-10, 1e-6)):
    """`real` has an F test's p in this range, beside a stronger column and useless ones."""
    rows = 5000 if kind == "rare flag" else 300
    while True:
        strong, noise = rng.normal(size=(2, rows))
        if kind.endswith("levels"):
            codes = rng.integers(int(kind.split()[0]), size=rows)
            real, design = _levels(codes), pd.get_dummies(codes).to_numpy(float)[:, 1:]
        else:
            real = rng.normal(size=rows)
            if kind == "rare flag":
                real = 1.0 * (rng.permutation(rows) < 5)
            elif kind == "correlated":
                real = _beside(rng, strong, 0.9)
            design = real[:, None]
        others = np.column_stack([np.ones(rows), strong])
        signal = design @ rng.normal(size=design.shape[1])
        y = signal * rng.uniform(2, 10) / _left(others, signal) ** 0.5 + noise
        y += strong * (1000 if kind == "tiny share" else 1)
        without, within = _left(others, y), _left(np.hstack([others, design]), y)
        added, spare = design.shape[1], rows - 2 - design.shape[1]
        if p[0] < stats.f.sf((without / within - 1) * spare / added, added, spare) < p[1]:
            return pd.DataFrame({"real": real, "strong": strong, **nulls_of(rng, rows, 3), "y": y})


def design(rng, kind, shared=0.0):
    """`real` has p from 1e-6 to 1e-4 in the response surface. Replicates have `shared` noise."""
    corners = np.array(list(product((-1, 1), repeat=3)))
    edges = np.array([row for row in product((-1, 0, 1), repeat=3) if np.abs(row).sum() == 2])
    axes, centre = 1.682 * np.vstack([np.eye(3), -np.eye(3)]), np.zeros((1, 3))
    X = {
        "factorial": np.repeat(corners, 3, axis=0),
        "Box-Behnken": np.repeat(np.vstack([edges, centre]), 2, axis=0),
        "central composite": np.vstack([corners, axes, *[centre] * 6]),
    }[kind]
    (a, b, c), point = X.T, np.unique(X, axis=0, return_inverse=True)[1].ravel()
    others = np.column_stack([a**0, a, c, a * a, c * c, a * c, a * b, b * c, b * b])
    spare = len(X) - np.linalg.matrix_rank(others) - 1
    while True:
        y = 10 * a - 6 * a * a + rng.uniform(0.5, 3) * b + rng.normal(size=len(X))
        f = (_left(others, y) / _left(np.column_stack([others, b]), y) - 1) * spare
        if 1e-6 < stats.f.sf(f, 1, spare) < 1e-4:
            y += shared * rng.normal(size=len(X))[point]
            return pd.DataFrame({"strong": a, "real": b, "null": c, "y": y})


def _left(design, y):
    return np.square(y - design @ np.linalg.lstsq(design, y, rcond=None)[0]).sum()
