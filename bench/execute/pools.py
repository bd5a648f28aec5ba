"""A set of lanes: what dispatching needs of one, and the one on this machine."""

from collections.abc import Callable, Sequence
from typing import Protocol

from bench.execute.lane import Lane
from bench.protocol.outcomes import CellResult
from bench.protocol.recipes import Job
from bench.support import machine


class LaneLost(Exception):
    """The machine behind a lane went away, through no known fault of the cell."""


class AnyLane(Protocol):
    """A `Lane`, here or on a cluster."""

    def run(self, job: Job) -> CellResult: ...

    def defer(self, work: Callable[[], object]) -> None:
        """Do it by the time that the next cell is under way, or at `catch_up`."""

    def catch_up(self) -> None: ...

    def abandon(self) -> None:
        """Make a waiting `run` end soon. Called from another thread."""


class Pool(Protocol):
    def hardware(self) -> set[str]:
        """The kinds of machine that cells may run on."""

    def lanes(self) -> Sequence[AnyLane]:
        """The lanes that exist now."""

    def close(self) -> None: ...


class LocalPool:
    """A fixed number of lanes, the first of which is already warm from describing the plugins."""

    def __init__(self, first: Lane, jobs: int) -> None:
        self._lanes = [first, *(Lane(first.folder, first.local_code) for _ in range(jobs - 1))]

    def hardware(self) -> set[str]:
        return {machine.hardware()}

    def lanes(self) -> Sequence[Lane]:
        return self._lanes

    def close(self) -> None:
        for lane in self._lanes:
            lane.abandon()
        for lane in self._lanes:
            lane.close()
