"""How a request, and a whole cell, ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from bench.protocol.details import Details, Gains, Values
from bench.protocol.recipes import Limits, Params
from bench.protocol.transform import ScaleKind

Status: TypeAlias = Literal["ok", "skipped", "timeout", "memory", "error", "crashed"]


class PluginError(Exception):
    """Ends a request for a reason that needs no traceback."""

    def __init__(self, reason: str, status: Status = "error") -> None:
        super().__init__(reason)
        self.status = status


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}"[:500].split()).removesuffix(":")


@dataclass(frozen=True)
class Failure:
    """Any request may end like this, in place of its reply."""

    status: Status
    reason: str
    log: str = ""
    bad_input: bool = False
    """The user's suite or table is at fault, not the plugin."""
    out_of_seconds: bool = False
    """It passed `limits.seconds`. A slow set-up is a timeout too, but says nothing of those."""

    def __post_init__(self) -> None:
        # A file's name that is not UTF-8 brings characters that nothing can store.
        object.__setattr__(self, "reason", self.reason.encode(errors="replace").decode())


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Of one fit and its predictions. `docs/run-folder.md` explains those that are columns."""

    n: int | None = None
    n_test: int | None = None
    fit_seconds: float | None = None
    fit_waited: float | None = None
    predict_seconds: float | None = None
    predict_waited: float | None = None
    peak_mb: float | None = None
    noisy: bool = False
    n_iter: int | None = None
    converged: bool | None = None
    tuned: Params | None = None
    seconds: float = 0
    memory_mb: float = 0
    """With `seconds`: what the whole cell took or, if it hit that limit, was given."""


@dataclass(frozen=True)
class Relevance:
    """A value for each feature, decoys last; those of groups have one for each related group."""

    native: Values | None = None
    selected: Sequence[bool] | None = None
    effect: Values | None = None
    group_effect: Values | None = None
    truth: Values | None = None
    gains: Gains | None = None
    group_gains: Gains | None = None


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Of one fit, by one set of metrics."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    floors: Mapping[str, float] = field(default_factory=dict)
    """The same of the true distribution."""
    losses: bytes = b""
    """Packed. For a table, each test row's, by those metrics that give them."""
    problem: str = ""
    log: str = ""
    """Why a metric failed, if one did, and its traceback."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a fit showed, whatever the metrics."""

    status: Status = "ok"
    reason: str = ""
    rows_digest: str = ""
    """Of its training and its test rows."""
    squared_error: float | None = None
    baseline_error: float | None = None
    """The mean squared test error of the training rows' mean."""
    latest_error: float | None = None
    """Where a split in time has a gap: that of the latest training rows' mean."""
    training_mean: float | None = None
    test_mean: float | None = None
    test_variance: float | None = None
    explained: float | None = None
    target_scale: ScaleKind | None = None
    relevance: Relevance | None = None
    details: Details | None = None
    extras: Sequence[str] = ()
    record: bytes = b""
    """A packed `Record`, which holds those `extras`."""
    scores: Scores = Scores()


@dataclass(frozen=True, kw_only=True)
class CellResult(Cost, Outcome):
    """What the store keeps of a cell."""

    log: str = ""
    host: str = ""
    hardware: str = ""
    measurement: str = ""

    @classmethod
    def of_failure(cls, failure: Failure, limits: Limits) -> "CellResult":
        return cls(
            status=failure.status,
            reason=failure.reason,
            log=failure.log,
            seconds=limits.seconds if failure.out_of_seconds else 0,
            memory_mb=limits.memory_mb if failure.status == "memory" else 0,
        )
