"""Short fingerprints of values."""

import hashlib
import json
from typing import Any


def digest(*values: Any) -> str:
    """A fingerprint of JSON values that ignores the order of a mapping's keys."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())


def digest_bytes(*parts: bytes | memoryview) -> str:
    summary = hashlib.sha256()
    for part in parts:
        summary.update(part)
    return summary.hexdigest()[:32]
