"""Peak memory, from the kernel's own high-water mark: it costs the measured code nothing."""

import ctypes
import gc
import mmap
import os
import sys
from contextlib import suppress

import numpy as np
import psutil


class Meter:
    """On Linux it resets and reads VmHWM. Other systems have no mark that can be reset."""

    def __init__(self) -> None:
        self._sizes = self._status = self._reset = None
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        self._touched: set[str] = set()
        with suppress(OSError):
            self._sizes = os.open("/proc/self/statm", os.O_RDONLY)
            self._status = os.open("/proc/self/status", os.O_RDONLY)
            self._reset = os.open("/proc/self/clear_refs", os.O_WRONLY)

    def resident_mb(self) -> float:
        if self._sizes is None:
            return psutil.Process().memory_info().rss / 1e6
        return int(os.pread(self._sizes, 256, 0).split()[1]) * mmap.PAGESIZE / 1e6

    def start(self) -> float:
        """Begin a measurement, and return its baseline."""
        # What earlier cells freed goes back to the system, or this one could reuse it unseen.
        gc.collect()
        if self._trim:
            self._trim(0)
        if self._reset is not None:
            os.write(self._reset, b"5")
        return self.resident_mb()

    def peak_mb(self, baseline: float) -> float | None:
        return None if self._reset is None else max(0.0, self._read(b"VmHWM:") - baseline)

    def touch_blas_buffers(self) -> None:
        """BLAS keeps its work space for good, so only a worker's first large fit would show it."""
        for name in ("numpy", "scipy.linalg.blas"):
            if name in sys.modules and name not in self._touched:
                self._touched.add(name)
                left, right = np.ones((400, 400), order="F"), np.ones((400, 8000), order="F")
                if name == "numpy":
                    np.matmul(right.T, left)
                else:
                    sys.modules[name].dgemm(1.0, left, right)

    def _read(self, field: bytes) -> float:
        assert self._status is not None
        kibibytes = os.pread(self._status, 1 << 16, 0).partition(field)[2].split(None, 1)[0]
        return int(kibibytes) * 1024 / 1e6
