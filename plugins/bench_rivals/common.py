"""What the wrappers share. It needs only NumPy, which every environment has."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def allowed_threads() -> int:
    """For a library with threads of its own, which does not read OMP_NUM_THREADS."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


def varying_columns(X: Array) -> Array:
    """A mask. A constant column has no lengthscale or weight that could be estimated."""
    return np.asarray(np.ptp(X, axis=0) > 0)
