"""Short fingerprints of values, and of the state of files."""

import hashlib
import json
import os
from typing import Any


def digest(*values: Any) -> str:
    """A fingerprint of JSON values that ignores the order of a mapping's keys."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())


def digest_bytes(*parts: bytes | memoryview) -> str:
    summary = hashlib.sha256()
    for part in parts:
        summary.update(part)
    return summary.hexdigest()[:32]


def stamp(path: str) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    try:
        state = os.stat(path)  # noqa: PTH116 (called for hundreds of files at every start)
    except OSError:
        return "absent"
    return f"{state.st_ino}:{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"
