"""An axis's range and ticks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bench.contracts import Array

_FAR = 1000
"""Lengths of an axis, beyond which a line is cut short: a longer one renders badly."""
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


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: Mapping[float, str] = field(default_factory=dict)
    log: bool = False
    named: bool = False
    """Whether its ticks are names, and not numbers."""

    def place(self, values: ArrayLike) -> Array:
        """From 0 to 1 within the range. On a logarithmic scale, 0 and less lie far below it."""
        numbers, (low, high) = drawable(values), (self.low, self.high)
        if self.log:
            numbers, low, high = np.log10(np.maximum(numbers, 1e-300)), *np.log10([low, high])
        return np.asarray(np.clip((numbers - low) / (high - low), -_FAR, _FAR))


def scale(
    values: ArrayLike,
    *,
    log: bool = False,
    ticks: Sequence[float] = (),
    margin: float = 0.07,
    bins: int = 4,
) -> Scale:
    """One that holds `values`, with at most `bins` steps between its ticks."""
    known = _known(values)
    known = np.log10(known[known > 1 / _LARGEST]) if log else known
    low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
    spread = high - low if high - low > 1e-9 * abs(high) + 1 / _LARGEST else abs(high) or 1.0
    low, high = low - margin * spread, high + margin * spread
    if log:
        low, high = 10**low, 10**high
    ticks = ticks or (_log_ticks if log else _even_ticks)(low, high, bins)
    return Scale(float(low), float(high), dict(zip(ticks, _spelled(ticks), strict=True)), log)


def names_scale(labels: Sequence[str], downward: bool = False) -> Scale:
    """With the labels at 0, 1, 2 and so on."""
    low, high = (len(labels) - 0.4, -0.6) if downward else (-0.6, len(labels) - 0.4)
    return Scale(low, high, dict(enumerate(labels)), named=True)


def _even_ticks(low: float, high: float, bins: int) -> list[float]:
    ticks = MaxNLocator(bins + 1, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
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
