"""Choosing the transform through which every regressor sees the target, from training rows alone.

A rough model predicts each row from the others, on each scale that the target's shape suggests. Its
predictions are judged in the user's units, where the scales can be compared.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from bench.contracts import Array, Bounds, InputError
from bench.data.rough_fit import better_fit
from bench.protocol.recipes import ScaleSetting
from bench.protocol.transform import ScaleKind, TargetTransform, within

_FEWEST_ROWS, _MOST_ROWS = 15, 2000
_SMEARED_VALUES = 10_000_000
"""In the rough model's basis, which has at most 80 columns more than X."""
_LEAST_SKEW = 0.5
_LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)
_CLEARLY_LESS = 0.93
"""Of the plain scale's quantile loss. A smaller gain did not lower real models' errors."""
_HEADROOM, _FOOTROOM = 2.0, 0.1
"""A curve goes straight above so many times the largest target, and below so many the least."""


@dataclass(frozen=True)
class _Trial:
    scale: TargetTransform
    squared_error: float
    quantile_loss: float
    typical_miss: float
    """Its deviation over its slope's geometric mean: the less, the likelier (Box and Cox)."""

    def beats(self, plain: "_Trial") -> bool:
        """Its quantiles are clearly better, and by a larger factor than its means are worse.

        A few large targets decide a squared error, which is too noisy to choose by alone.
        """
        outweighs = (
            self.quantile_loss * self.squared_error < plain.quantile_loss * plain.squared_error
        )
        return outweighs and self.quantile_loss < _CLEARLY_LESS * plain.quantile_loss


def choose_transform(
    setting: ScaleSetting, X: Array, y: Array, in_time: bool = False, bounds: Bounds = (None, None)
) -> TargetTransform:
    """Not yet standardised. `X` is encoded: it has a number in every place."""
    if setting == "plain" or y.min() == y.max():
        return TargetTransform()
    if setting != "auto":
        return _curve(setting, y)
    # No model can predict a lone extreme from the other rows, so it would favour any curve.
    is_worth_trying = len(y) >= _FEWEST_ROWS and not _is_skewed_by_one_row(y)
    trials = _trials(X, y, in_time) if is_worth_trying else []
    better = [
        trial for trial in trials[1:] if trial.beats(trials[0]) and _allows(trial.scale, bounds)
    ]
    return min(better, key=lambda trial: trial.quantile_loss).scale if better else TargetTransform()


def transform_of_the_noise(X: Array, y: Array) -> TargetTransform:
    """The one on which the misses are likeliest as even noise, whatever it does to the means."""
    trials = _trials(X, y, in_time=False)
    return min(trials, key=lambda trial: trial.typical_miss).scale if trials else TargetTransform()


def _trials(X: Array, y: Array, in_time: bool) -> list[_Trial]:
    """The plain scale's first; none if it has no rival."""
    if not (kinds := _suggested(y, in_time)):
        return []
    some = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    scales = [TargetTransform(), *(_curve(kind, y) for kind in kinds)]
    return [_try(scale, X[some], y[some]) for scale in scales]


def with_moments(scale: TargetTransform, X: Array, y: Array) -> TargetTransform:
    """With what it must know of the training rows to give means."""
    if scale.is_linear:
        return scale
    some = np.random.default_rng(0).permutation(len(y))[: _SMEARED_VALUES // (X.shape[1] + 80)]
    return _rough_predictions(scale, X[some], y, some)[0]


def _rough_predictions(
    scale: TargetTransform, X: Array, y: Array, rows: Array
) -> tuple[TargetTransform, Array, Array]:
    """Of some `rows`, whose features are `X`: the transform that makes their mean right, and each
    one's prediction and standard deviation on its scale.
    """
    seen = scale.apply(y)
    middle = better_fit(X, seen[rows]).held_out(X, seen[rows])
    error = float(np.sqrt(np.mean((seen[rows] - middle) ** 2))) or 1.0
    std = np.full(len(rows), error)
    average, deviation = float(seen.mean()), float(seen.std()) or 1.0
    scale = replace(scale, average=float(y.mean()), seen_average=average, seen_deviation=deviation)
    means = scale.moments(middle, std)[0]
    found, misses = means.mean() - scale.start, y[rows] - means
    if scale.is_linear or min(found, found + misses.mean()) <= 0 or not misses.mean():
        return scale, middle, std
    beyond_chance = max(1 - misses.var() / len(rows) / misses.mean() ** 2, 0)  # James and Stein
    smearing = float(1 + beyond_chance * misses.mean() / found)
    return replace(scale, smearing=smearing, smeared_deviation=error), middle, std


def _allows(scale: TargetTransform, bounds: Bounds) -> bool:
    """Whether it can reach the bounds that are known."""
    ends = np.array([end for end in bounds if end is not None])
    return bool(np.array_equal(within((scale.least, scale.most), ends), ends))


def _suggested(y: Array, in_time: bool) -> list[ScaleKind]:
    if 2 * np.unique(y, return_counts=True)[1].max() >= len(y):
        return []  # no transform can spread equal values, so none makes these errors even
    kinds: list[ScaleKind] = ["sqrt", "log"] if _skewness(y) >= _LEAST_SKEW else []
    # A count's largest value may fall just short of 100 by chance, but then few others come near.
    whole = _whole(y)
    nears_it = y.min() >= 0 and 0.9 * whole < y.max() <= whole and np.quantile(y, 0.9) > whole / 2
    # A series that only nears it may yet pass it.
    is_share = nears_it and (not in_time or np.count_nonzero(y == whole) >= 2)
    return [*kinds, "logit"] if is_share else kinds


def _is_skewed_by_one_row(y: Array) -> bool:
    return _skewness(y) >= 4 * _LEAST_SKEW and _skewness(np.delete(y, y.argmax())) < _LEAST_SKEW


def _skewness(y: Array) -> float:
    return float(np.mean(((y - y.mean()) / (y.std() or 1.0)) ** 3))


def _whole(y: Array) -> float:
    """What the target is a share of, if it is one."""
    return 1.0 if y.max() <= 1 else 100.0


def _curve(kind: ScaleKind, y: Array) -> TargetTransform:
    if kind == "logit":
        return _logit(y)
    low, high = float(y.min()), float(y.max())
    if low > 0:
        return TargetTransform(kind=kind, start=_FOOTROOM * low, end=_HEADROOM * high, least=0.0)
    # Zeros need a shift. One of a small target's size keeps them near the rest, in any unit.
    shift = float(np.quantile(y[y > low] - low, 0.25)) - low
    end, least = low + _HEADROOM * (high - low), 0.0 if low == 0 else None
    return TargetTransform(kind=kind, shift=shift, start=low, end=end, least=least)


def _logit(y: Array) -> TargetTransform:
    room = np.minimum(y, (whole := _whole(y)) - y)
    if room.min() < 0 or not room.any():
        raise InputError("target_scale: logit is for shares between 0 and 1, or 0 and 100")
    shift = 0.0 if room.all() else float(np.quantile(room[room > 0], 0.1))
    edge = _FOOTROOM * float(room.min())
    return TargetTransform(
        kind="logit", shift=shift, start=edge, end=whole - edge, least=0, most=whole
    )


def _try(scale: TargetTransform, X: Array, y: Array) -> _Trial:
    scale, middle, deviation = _rough_predictions(scale, X, y, np.arange(len(y)))
    mean, _ = scale.moments(middle, deviation)
    loss = 0.0
    for level in _LEVELS:
        miss = y - scale.undo(middle + NormalDist().inv_cdf(level) * deviation)
        loss += float(np.mean((level - (miss < 0)) * miss))
    typical_miss = deviation[0] / np.exp(np.log(scale.slope(y)).mean())
    return _Trial(scale, float(np.mean((y - mean) ** 2)), loss, typical_miss)
