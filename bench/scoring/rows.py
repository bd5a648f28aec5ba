"""The needs of a metric that a repeat's rows meet, whatever the model."""

from collections.abc import Callable, Sequence

import numpy as np

from bench.contracts import Array
from bench.data.draw import Draw


def of_the_rows(need: str, draw: Draw, truth: Callable[[], Array | None]) -> Array | None:
    """`truth` gives each input's true share. It is slow, and few metrics ask."""
    match need:
        case "X":
            return draw.raw.X_test[:, : draw.m]
        case "y_train":
            return draw.raw.y_train
        case "inside":
            X = draw.raw.X_test.copy()
            X[:, draw.m :] = np.nan  # a decoy's range says nothing of extrapolation
            return draw.encoder.inside(X)
        case "truth":
            return padded(truth(), draw)
        case "true_weights" if draw.generator:
            return padded(draw.generator.weights, draw)
    return None


def padded(values: Sequence[float] | Array | None, draw: Draw) -> Array | None:
    """With 0 for the irrelevant features and the decoys."""
    if values is None:
        return None
    return np.append(values, np.zeros(len(draw.features) - len(values)))
