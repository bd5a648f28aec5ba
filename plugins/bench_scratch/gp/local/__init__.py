"""The local Gaussian process (Vecchia, 1988), in which a row depends only on its neighbours."""

from bench_scratch.gp.local.estimator import LocalGPRegressor

__all__ = ["LocalGPRegressor"]
