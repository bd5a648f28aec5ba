"""Independent random streams, so that no use of randomness shifts another."""

import numpy as np

from bench.digests import digest_bytes


def number(seed: int, repeat: int, purpose: str) -> int:
    return int(digest_bytes(f"{seed} {repeat} {purpose}".encode()), 16)


def stream(seed: int, repeat: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(number(seed, repeat, purpose))
