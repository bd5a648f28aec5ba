"""Bayesian regressors on NumPy, BLAS and LAPACK. They are scikit-learn estimators."""

from bench_scratch.ard import ARDRegressor
from bench_scratch.auto import AutoRegressor
from bench_scratch.deep import DeepKernelRegressor
from bench_scratch.gp import GPRegressor, LocalGPRegressor, SparseGPRegressor
from bench_scratch.map import MAPRegressor
from bench_scratch.migration import from_format_1

__all__ = [
    "ARDRegressor",
    "AutoRegressor",
    "DeepKernelRegressor",
    "GPRegressor",
    "LocalGPRegressor",
    "MAPRegressor",
    "SparseGPRegressor",
    "from_format_1",
]
