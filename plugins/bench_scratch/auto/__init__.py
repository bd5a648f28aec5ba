"""A stack of Bayesian models that needs no settings."""

from bench_scratch.auto.estimator import AutoRegressor

__all__ = ["AutoRegressor"]
