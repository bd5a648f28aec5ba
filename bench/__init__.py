"""Compare Bayesian regressors on accuracy, recovered feature relevance and cost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api.functions import compare, export, load, load_model, merge, run
    from bench.api.run import Run
    from bench.contracts import InputError

__all__ = ["InputError", "Run", "compare", "export", "load", "load_model", "merge", "run"]
_HOMES = {"InputError": "bench.contracts", "Run": "bench.api.run"}


def __getattr__(name: str) -> Any:
    # Lazy, because workers and `--help` import this package too, and need none of it.
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "bench.api.functions")), name)
    raise AttributeError(f"module 'bench' has no attribute {name!r}")
