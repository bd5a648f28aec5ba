# /// script
# dependencies = ["botorch>=0.18"]
# ///
"""BoTorch's exact Gaussian process."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.utils.sampling import manual_seed
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.settings import skip_posterior_variances

from bench_rivals.common import Array, varying_columns

# A posterior holds the covariance of all its rows, so many rows are asked for in blocks.
BLOCK_ROWS = 512


@dataclass
class BoTorchGP:
    """BoTorch's SingleTaskGP: an RBF kernel with ARD and its priors, on the unit cube."""

    random_state: int | None = None

    def fit(self, X: Array, y: Array) -> Self:
        to_cube = Normalize(d=X.shape[1])
        self.model_ = SingleTaskGP(_tensor(X), _tensor(y)[:, None], input_transform=to_cube)
        with manual_seed(self.random_state):  # a failed fit starts again from a draw of the priors
            fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model_.likelihood, self.model_))
        lengthscales = self.model_.covar_module.lengthscale * to_cube.coefficient
        # A constant column keeps its prior's lengthscale, which says nothing of the data.
        self.relevance_ = np.where(varying_columns(X), 1 / lengthscales.detach().numpy().ravel(), 0)
        return self

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        means, deviations = [], []
        with torch.no_grad(), skip_posterior_variances(not return_std):
            for block in _tensor(X).split(BLOCK_ROWS):
                posterior = self.model_.posterior(block, observation_noise=True)
                means.append(posterior.mean.numpy().ravel())
                deviations.append(posterior.variance.sqrt().numpy().ravel())
        mean = np.concatenate(means)
        return (mean, np.concatenate(deviations)) if return_std else mean


def _tensor(values: Array) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float64)
