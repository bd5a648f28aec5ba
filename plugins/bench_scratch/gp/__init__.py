"""A Gaussian-process library: kernels, three solvers behind one protocol, and their estimators."""

from bench_scratch.gp.estimators import GPRegressor, LocalGPRegressor, SparseGPRegressor

__all__ = ["GPRegressor", "LocalGPRegressor", "SparseGPRegressor"]
