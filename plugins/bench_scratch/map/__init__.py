"""MAP linear regression, and the solvers that it can be run with."""

from bench_scratch.map.estimator import MAPRegressor

__all__ = ["MAPRegressor"]
