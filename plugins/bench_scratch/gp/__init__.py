"""Gaussian-process regression with automatic relevance determination, exact and sparse."""

from bench_scratch.gp.exact import GPRegressor
from bench_scratch.gp.sparse import SparseGPRegressor

__all__ = ["GPRegressor", "SparseGPRegressor"]
