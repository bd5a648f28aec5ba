"""Which cells need running, in what order, and where each one's result is afterwards."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bench.execute.dispatch import Dispatch
from bench.execute.pools import Pool
from bench.execute.store import Store, StoredCell
from bench.plan.cells import Cell, Plan
from bench.protocol.outcomes import CellResult, Failure, Status


@dataclass(frozen=True)
class FinishedCell:
    cell: Cell
    result: CellResult
    cached: bool = False


@dataclass(frozen=True)
class _SweepLine:
    """The cells of one regressor along one size axis."""

    axis: str
    dataset: str
    entrant: str
    threads: int


class Schedule:
    """It holds row numbers and not results, so that a million cells fit in memory."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._cached: dict[int, StoredCell] = {}
        self._measured: dict[int, int] = {}
        self._unmeasured: dict[int, Failure] = {}
        self._limits_hit: dict[_SweepLine, list[tuple[int, Status]]] = defaultdict(list)

    @property
    def kept(self) -> int:
        """How many of the cells are in the store."""
        return len(self._cached) + len(self._measured)

    def recall(self, hardware: set[str], since: float) -> None:
        """Take from the store what was saved after `since` and still holds."""
        for cell in self._plan.cells():
            key = "" if cell.failure else self._plan.key(cell)
            if key and (found := self._store.find(key, hardware, self._plan.limits, since)):
                self._cached[cell.number] = found

    def run(self, pool: Pool, advance: Callable[[Cell], None]) -> None:
        """Cells whose time is the subject come last, one at a time."""

        def finish(cell: Cell, result: CellResult) -> None:
            result = replace(result, measurement=os.urandom(8).hex())
            self._measured[cell.number] = self._store.save(self._plan.key(cell), result)
            self._note_limit(cell, result.status)
            advance(cell)

        for timed in sorted({dataset.timed for dataset in self._plan.datasets}):
            Dispatch(self._pending(timed, advance), self._plan.job, finish).run(pool, alone=timed)

    def finished(self) -> Iterator[FinishedCell]:
        """In the plan's order."""
        for cell in self._plan.cells():
            if stored := self._cached.get(cell.number):
                yield FinishedCell(cell, self._store.result(stored.row), cached=True)
            elif cell.number in self._measured:
                yield FinishedCell(cell, self._store.result(self._measured[cell.number]))
            elif failure := cell.failure or self._unmeasured.get(cell.number):
                yield FinishedCell(cell, CellResult.of_failure(failure, self._plan.limits))

    def _pending(self, timed: bool, advance: Callable[[Cell], None]) -> Iterator[Cell]:
        for cell in self._plan.cells():
            if cell.dataset.timed != timed:
                continue
            if stored := self._cached.get(cell.number):
                self._note_limit(cell, stored.status)
            elif failure := cell.failure or self._beyond_limit(cell):
                self._unmeasured[cell.number] = failure
                advance(cell)
            else:
                yield cell

    def _note_limit(self, cell: Cell, status: Status) -> None:
        if status in ("timeout", "memory"):
            for line, size in _sweep_lines(cell):
                self._limits_hit[line].append((size, status))

    def _beyond_limit(self, cell: Cell) -> Failure | None:
        for line, size in _sweep_lines(cell):
            for smaller, status in self._limits_hit.get(line, ()):
                if smaller < size:
                    reason = f"a smaller size ({line.axis}={smaller}) ended as {status}"
                    return Failure("skipped", reason)
        return None


def _sweep_lines(cell: Cell) -> Iterator[tuple[_SweepLine, int]]:
    """Each line that a cell lies on, with its size there."""
    dataset = cell.dataset
    for axis, size in (("n", dataset.n), ("m", dataset.m)):
        if axis in dataset.point.axes and size is not None:
            yield _SweepLine(axis, dataset.label, cell.entrant.label, cell.threads), size
