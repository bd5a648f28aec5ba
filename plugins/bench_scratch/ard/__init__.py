"""Sparse Bayesian linear regression, with a precision for each weight."""

from bench_scratch.ard.estimator import ARDRegressor

__all__ = ["ARDRegressor"]
