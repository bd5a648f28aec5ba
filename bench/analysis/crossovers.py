"""The sizes at which one regressor becomes cheaper than another."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.analysis.columns import COSTS, combined, numbered
from bench.analysis.intervals import t_critical
from bench.analysis.sweeps import SWEEP, is_swept, sweep_costs

COLUMNS = (
    *("dataset", "axis", "quantity", "threads", "hardware"),
    *("regressor", "overtakes", "size", "low", "high"),
)
MARGIN = np.log(1.1)
"""The least lead that counts."""
UNREPEATED_MARGIN = np.log(1.5)
"""The same where there are no repeats to measure the noise by."""
CONTENDERS = 20
"""The regressors paired in one sweep: those that get furthest, and there cost least."""


def crossovers(results: pd.DataFrame) -> pd.DataFrame:
    """Where `regressor` becomes cheaper than `overtakes` as the size grows.

    Columns: `dataset axis quantity threads hardware regressor overtakes`; `size` (interpolated
    between measured sizes, never extrapolated); `low` (the last size at which it was clearly
    dearer) and `high` (the first at which it was clearly cheaper).
    """
    costs = COSTS if is_swept(results) else ()
    parts = [_crossings(sweep_costs(results, cost)).assign(quantity=cost) for cost in costs]
    return combined(parts, COLUMNS)


def _crossings(costs: pd.DataFrame) -> pd.DataFrame:
    costs = costs[costs["repeats"] > 0]
    steps = _gaps(_contenders(costs))
    pair, gap, size = steps["pair"], steps["gap"], steps["size"]

    # The curves meet in the last step before the new lead is clear at which the sign changes.
    gap_before, size_before = gap.groupby(pair).shift(), size.groupby(pair).shift()
    changes_sign = (gap_before * gap <= 0) & (gap != 0)
    share = (gap_before / (gap_before - gap)).where(changes_sign)
    meeting = (size_before * (size / size_before) ** share).where(changes_sign)

    clear = steps.assign(meeting=meeting.ffill())[gap.abs() > steps["margin"]]
    before = clear.groupby("pair")[["gap", "size"]].shift()
    turns = clear.assign(low=before["size"])[before["gap"] * clear["gap"] < 0]
    one_wins = turns["gap"] < 0
    winner = turns["series"].where(one_wins, turns["series_other"])
    loser = turns["series_other"].where(one_wins, turns["series"])
    labels = costs.drop_duplicates("series").set_index("series")
    return labels.loc[winner].assign(
        overtakes=labels["regressor"].loc[loser].to_numpy(),
        size=turns["meeting"].to_numpy(),
        low=turns["low"].to_numpy(),
        high=turns["size"].to_numpy(),
    )


def _contenders(costs: pd.DataFrame) -> pd.DataFrame:
    """`sweep series seat size`, the cost's logarithm `level`, and its squared 95% `noise`."""
    series = costs.groupby("series")
    freedom = series["repeats"].sum() - series.size()
    variance = t_critical(freedom) ** 2 * series["scatter"].sum() / freedom
    table = costs[["series", "size"]].assign(
        sweep=numbered(costs, SWEEP),
        level=np.log(costs["scale"]),
        noise=costs["series"].map(variance) / costs["repeats"],
    )
    ends = table.drop_duplicates("series", keep="last").set_index("series")
    seats = ends.sort_values(["size", "level"], ascending=[False, True]).groupby("sweep").cumcount()
    table["seat"] = table["series"].map(seats)
    return table[table["seat"] < CONTENDERS]


def _gaps(contenders: pd.DataFrame) -> pd.DataFrame:
    """Each `pair`'s `gap` in level, and the `margin` for it to be clear, at each shared size."""
    both = contenders.merge(contenders, on=["sweep", "size"], suffixes=("", "_other"))
    both = both[both["seat"] < both["seat_other"]]
    both = both.sort_values(["seat", "seat_other", "sweep", "size"], ignore_index=True)
    noise = (both["noise"] + both["noise_other"]) ** 0.5
    return both[["series", "series_other", "size"]].assign(
        pair=numbered(both, ["series", "series_other"]),
        gap=both["level"] - both["level_other"],
        margin=noise.clip(lower=MARGIN).fillna(UNREPEATED_MARGIN),
    )
