"""The MAP estimator with its solver fixed, so that each method is a plugin of its own."""

from __future__ import annotations

from bench_scratch.map.estimator import BasisName, MAPRegressor


class FixedSolver(MAPRegressor):
    """Has no `solver` parameter, so a result under a variant's name comes from its method."""

    def __init__(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        basis: BasisName = "linear",
        degree: int = 3,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.basis = basis
        self.degree = degree
        self.fit_intercept = fit_intercept


class NumpyLoop(FixedSolver):
    """MAP regression by a Python loop over the rows."""

    solver = "numpy-loop"


class NumpyInv(FixedSolver):
    """MAP regression by an explicit inverse, `numpy.linalg.inv`."""

    solver = "numpy-inv"


class NumpySolve(FixedSolver):
    """MAP regression by the normal equations and `numpy.linalg.solve`."""

    solver = "numpy-solve"


class NumpyLstsq(FixedSolver):
    """MAP regression by `numpy.linalg.lstsq`."""

    solver = "numpy-lstsq"


class BlasLevel2(FixedSolver):
    """MAP regression by BLAS rank-1 updates and Cholesky."""

    solver = "blas-level2"


class BlasLevel3(FixedSolver):
    """MAP regression by BLAS `syrk` and Cholesky."""

    solver = "blas-level3"


class LapackQR(FixedSolver):
    """MAP regression by LAPACK's QR factorisation."""

    solver = "lapack-qr"


class LapackSVD(FixedSolver):
    """MAP regression by LAPACK's singular value decomposition."""

    solver = "lapack-svd"
