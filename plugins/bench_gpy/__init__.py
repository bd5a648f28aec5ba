"""GPy's Gaussian processes, behind scikit-learn's interface."""

from bench_gpy.regressors import ExactGP, SparseGP

__all__ = ["ExactGP", "SparseGP"]
