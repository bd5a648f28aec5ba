"""Which cells need running, in what order, and where each one's record is afterwards."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator

from bench.execute.dispatch import Dispatch, Pool
from bench.jobs import Record
from bench.plan import Cell, Plan
from bench.store import Store

_LIMITS = ("timeout", "memory")


class Schedule:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._cached: dict[int, tuple[int, str]] = {}
        self._measured: dict[int, int] = {}
        self._unmeasured: dict[int, Record] = {}
        self._limits_hit: dict[tuple[object, ...], list[tuple[int, str]]] = defaultdict(list)

    def recall(self, hardware: set[str], since: float) -> int:
        """Take from the store what was saved after `since` and still holds; say how many."""
        for cell in self._plan.cells():
            key = "" if cell.failure else self._plan.key(cell)
            if key and (found := self._store.find(key, hardware, self._plan.limits, since)):
                self._cached[cell.number] = found
        return len(self._cached)

    def run(self, pool: Pool, advance: Callable[[Cell], None]) -> None:
        """Cells whose time is the subject come last, one at a time."""

        def finish(cell: Cell, record: Record) -> None:
            record["measurement"] = os.urandom(8).hex()
            if record["status"] == "memory":
                record["memory_mb"] = self._plan.limits.memory_mb
            self._measured[cell.number] = self._store.save(self._plan.key(cell), record)
            self._note_limit(cell, record["status"])
            advance(cell)

        for timed in sorted({variant.timed for variant in self._plan.variants}):
            Dispatch(self._pending(timed, advance), self._plan.job, finish).run(pool, alone=timed)

    def records(self) -> Iterator[tuple[Cell, Record]]:
        """Every finished cell, in the plan's order."""
        for cell in self._plan.cells():
            if cell.number in self._cached:
                yield cell, {**self._store.record(self._cached[cell.number][0]), "cached": True}
            elif cell.number in self._measured:
                yield cell, self._store.record(self._measured[cell.number])
            elif record := cell.failure or self._unmeasured.get(cell.number):
                yield cell, record

    def _pending(self, timed: bool, advance: Callable[[Cell], None]) -> Iterator[Cell]:
        for cell in self._plan.cells():
            if cell.variant.timed != timed:
                continue
            if cell.number in self._cached:
                self._note_limit(cell, self._cached[cell.number][1])
            elif record := cell.failure or self._beyond_limit(cell):
                self._unmeasured[cell.number] = record
                advance(cell)
            else:
                yield cell

    def _note_limit(self, cell: Cell, status: str) -> None:
        if status in _LIMITS:
            for line, size in _sweep_lines(cell):
                self._limits_hit[line].append((size, status))

    def _beyond_limit(self, cell: Cell) -> Record | None:
        for line, size in _sweep_lines(cell):
            for smaller, status in self._limits_hit.get(line, ()):
                if smaller < size:
                    reason = f"a smaller size ({line[0]}={smaller}) ended as {status}"
                    return {"status": "skipped", "reason": reason}
        return None


def _sweep_lines(cell: Cell) -> Iterator[tuple[tuple[object, ...], int]]:
    """For each size axis that a cell lies on: which line of cells that is, and its size there."""
    for axis in ("n", "m"):
        if axis in cell.variant.sweep:
            line = (axis, cell.variant.label, cell.runner.label, cell.threads)
            yield line, cell.variant.description[axis]
