# /// script
# dependencies = ["ngboost>=0.7.1"]
# ///
"""NGBoost: boosted trees for the mean and the deviation of a normal distribution."""

from typing import Any, Self

from ngboost import NGBRegressor

from bench_rivals.common import Array


class NGBoost:
    """NGBoost's NGBRegressor, to which keywords go: by default 500 rounds of trees of depth 3."""

    def __init__(self, random_state: int | None = None, **settings: Any) -> None:
        self.model = NGBRegressor(random_state=random_state, **{"verbose": False, **settings})

    def fit(self, X: Array, y: Array) -> Self:
        self.model.fit(X, y)
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        normal = self.model.pred_dist(X)
        mean: Array = normal.loc
        return (mean, normal.scale) if return_std else mean

    @property
    def feature_importances_(self) -> Array:
        """Those for the mean. A property, as NGBoost computes them on demand and not in `fit`."""
        for_mean: Array = self.model.feature_importances_[0]
        return for_mean
