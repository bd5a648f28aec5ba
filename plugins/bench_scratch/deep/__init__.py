"""A local Gaussian process on an embedding that neural networks learn."""

from bench_scratch.deep.estimator import DeepKernelRegressor

__all__ = ["DeepKernelRegressor"]
