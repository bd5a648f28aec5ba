"""A user's regressors, with ours inside them."""

from sklearn.ensemble import BaggingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from bench_scratch import ARDRegressor, GPRegressor


def pipeline():
    return make_pipeline(MinMaxScaler(), GPRegressor())


def bagged():
    """It holds an unfitted one too."""
    return BaggingRegressor(ARDRegressor(), n_estimators=2, random_state=0)


class Shifted(GPRegressor):
    def fit(self, X, y):
        self._shift, self.line_ = X.max(axis=0), ARDRegressor().fit(X, y)
        return super().fit(X - self._shift, y - self.line_.predict(X))

    def predict(self, X, return_std=False):
        mean, std = super().predict(X - self._shift, return_std=True)
        return (mean + self.line_.predict(X), std) if return_std else mean + self.line_.predict(X)
