"""Gaussian-process regression with automatic relevance determination, exact, sparse and local."""

from bench_scratch.gp.exact import GPRegressor
from bench_scratch.gp.local import LocalGPRegressor
from bench_scratch.gp.sparse import SparseGPRegressor

__all__ = ["GPRegressor", "LocalGPRegressor", "SparseGPRegressor"]
