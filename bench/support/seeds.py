"""Independent random streams, so that no use of randomness shifts another."""

import random

import numpy as np

from bench.support.digests import digest_bytes


def number(seed: int, repeat: int, purpose: str) -> int:
    return int(digest_bytes(f"{seed} {repeat} {purpose}".encode()), 16)


def stream(seed: int, repeat: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(number(seed, repeat, purpose))


def random_state(seed: int, repeat: int, purpose: str = "regressor") -> int:
    return number(seed, repeat, purpose) % 2**31


def seed_globals(seed: int, repeat: int, purpose: str = "regressor") -> None:
    """For plugins that draw from the global generators."""
    state = random_state(seed, repeat, purpose)
    np.random.seed(state)  # noqa: NPY002
    random.seed(state)
