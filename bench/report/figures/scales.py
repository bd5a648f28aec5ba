"""An axis's range and ticks, and intervals drawn on it."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from bench.contracts import Array

Side = Literal["x", "y"]
_LARGEST = 1e100
_LOG_RATIO = 50
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def drawable(values: ArrayLike) -> Array:
    """With NaN for what is too large to place."""
    numbers = np.asarray(values, dtype=float)
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def _known(values: ArrayLike) -> Array:
    numbers = drawable(values).ravel()
    return np.asarray(numbers[~np.isnan(numbers)])


def spans_decades(values: ArrayLike, ratio: float = _LOG_RATIO) -> bool:
    known = _known(values)
    return bool(known.size and known.min() > 0 and known.max() >= ratio * known.min())


def scale(
    panel: Axes,
    side: Side,
    values: ArrayLike,
    *,
    log: bool = False,
    ticks: Sequence[float] = (),
    margin: float = 0.07,
    bins: int = 5,
) -> tuple[float, float]:
    """Set a range that holds `values`, and return it."""
    known = _known(values)
    known = np.log10(known[known > 1 / _LARGEST]) if log else known
    low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
    spread = high - low if high - low > 1e-9 * abs(high) + 1 / _LARGEST else abs(high) or 1.0
    low, high = low - margin * spread, high + margin * spread
    axis = panel.xaxis if side == "x" else panel.yaxis
    if log:
        panel.set(**{f"{side}scale": "log"})
        axis.set_minor_locator(NullLocator())
        low, high = 10 ** max(low, -300), 10 ** min(high, 300)
    bins = bins if side == "y" else min(bins, 4)  # labels are wider than they are tall
    ticks = ticks or (_log_ticks if log else _even_ticks)(low, high, bins)
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FixedFormatter(_spelled(ticks)))
    panel.set(**{f"{side}lim": (low, high)})
    return float(low), float(high)


def _even_ticks(low: float, high: float, bins: int) -> list[float]:
    ticks = MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    return [
        float(tick) * (abs(tick) > 1e-9 * (high - low)) for tick in ticks if low <= tick <= high
    ]


def _log_ticks(low: float, high: float, bins: int) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in ((1,), (1, 3), (1, 2, 5)):
        ticks = [t for p in powers for m in multiples if low <= (t := m * 10.0**p) <= high]
        if len(ticks) >= 3:
            return ticks[:: math.ceil(len(ticks) / (bins + 1))]
    return _even_ticks(low, high, bins)


def _spelled(ticks: Sequence[float]) -> list[str]:
    """With the fewest digits that tell them apart and misplace none."""
    spacing = min(np.diff(np.sort(ticks)), default=np.inf)
    for digits in range(1, 16):
        rounded = np.array([float(f"{tick:.{digits}g}") for tick in ticks])
        if (np.abs(rounded - ticks) <= 1e-3 * np.minimum(np.abs(ticks), spacing)).all():
            break
    sizes = [abs(tick) for tick in ticks if tick]
    plain = all(1e-4 <= size < 1e6 for size in sizes)
    plain = plain and not (min(sizes, default=1) < 1e-3 and all(_is_decade(size) for size in sizes))
    return [_tick(tick, digits, plain).replace("-", "−") for tick in ticks]


def _is_decade(size: float) -> bool:
    return abs(math.log10(size) - round(math.log10(size))) < 1e-9


def _tick(value: float, digits: int, plain: bool) -> str:
    if plain or value in (0, 1):
        return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    factor = f"{float(mantissa):.15g}·".removeprefix("1·")
    return f"{factor}10{str(int(power)).translate(_RAISED)}"


def whiskers(
    panel: Axes,
    side: Side,
    at: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    linewidth: float = 0.8,
    **line: Any,
) -> None:
    """Intervals along `side`, as one line with gaps: far quicker than `errorbar`."""
    gaps = np.full(np.shape(at), np.nan)
    across = np.column_stack([at, at, gaps]).ravel()
    along = np.column_stack([drawable(low), drawable(high), gaps]).ravel()
    points = (along, across) if side == "x" else (across, along)
    panel.plot(*points, linewidth=linewidth, solid_capstyle="butt", **line)
