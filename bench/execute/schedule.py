"""Which cells need running, in what order, and where each one's result is afterwards."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bench.execute.dispatch import Dispatch
from bench.execute.lane import Lane
from bench.execute.pools import Pool
from bench.execute.store import Store, StoredCell, Wanted
from bench.plan.cells import Cell, Plan
from bench.protocol.outcomes import CellResult, Failure, Scores, Status
from bench.protocol.recipes import HOME
from bench.protocol.requests import Rescore

_RESCORED_CELLS, _RESCORED_BYTES = 500, 30_000_000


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
        self._measured: dict[int, StoredCell] = {}
        self._room = plan.predictions_mb * 1e6
        """The bytes of predictions that may still be kept."""
        self._unmeasured: dict[int, Failure] = {}
        self._limits_hit: dict[_SweepLine, list[tuple[int, Status]]] = defaultdict(list)

    @property
    def kept(self) -> int:
        """How many of the cells are in the store."""
        return len(self._cached) + len(self._measured)

    @property
    def without_predictions(self) -> int:
        """How many cells ended well, and were beyond the limit on those."""
        stored = (*self._cached.values(), *self._measured.values())
        return sum(each.status == "ok" and not each.size for each in stored)

    def recall(self, hardware: set[str], since: float) -> None:
        """Take from the store what was saved after `since` and still holds."""
        plan = self._plan
        wanted = Wanted(hardware, plan.limits, since, plan.extras, plan.scoring_key)
        for cell in plan.cells():
            key = "" if cell.failure else plan.key(cell)
            if key and (found := self._store.find(key, wanted)):
                self._cached[cell.number] = found
                self._room -= found.size

    def rescore(self, lane: Lane) -> None:
        """Give the stored fits the scores that they lack, many in each request."""
        batch: list[Cell] = []
        size = 0
        for cell in self._plan.cells():
            if (
                (stored := self._cached.get(cell.number))
                and stored.status == "ok"
                and not stored.scores
            ):
                batch.append(cell)
                size += stored.size
            if len(batch) == _RESCORED_CELLS or size > _RESCORED_BYTES:
                self._rescore(lane, batch)
                batch, size = [], 0
        if batch:
            self._rescore(lane, batch)

    def run(self, pool: Pool, advance: Callable[[Cell], None]) -> None:
        """Cells whose time is the subject come last, one at a time."""

        def finish(cell: Cell, result: CellResult) -> None:
            self._room -= len(result.record)
            if self._room < 0:
                result = replace(result, record=b"", scores=replace(result.scores, losses=b""))
            extras = result.extras if result.status == "ok" else sorted(self._plan.extras)
            result = replace(result, measurement=os.urandom(8).hex(), extras=extras)
            key, scoring = self._plan.key(cell), self._plan.scoring_key
            self._measured[cell.number] = self._store.save(key, scoring, result)
            self._note_limit(cell, result.status)
            advance(cell)

        for timed in sorted({dataset.timed for dataset in self._plan.datasets}):
            Dispatch(self._pending(timed, advance), self._plan.job, finish).run(pool, alone=timed)

    def finished(self) -> Iterator[FinishedCell]:
        """In the plan's order."""
        for cell in self._plan.cells():
            if stored := self._cached.get(cell.number) or self._measured.get(cell.number):
                result = self._store.result(stored.row, stored.scores)
                if problem := result.scores.problem:
                    status: Status = "error" if self._plan.metrics_named else "ok"
                    log = result.log + result.scores.log
                    result = replace(result, status=status, reason=problem, log=log)
                yield FinishedCell(cell, result, cached=cell.number in self._cached)
            elif failure := cell.failure or self._unmeasured.get(cell.number):
                yield FinishedCell(cell, CellResult.of_failure(failure, self._plan.limits))

    def _rescore(self, lane: Lane, cells: Sequence[Cell]) -> None:
        plan, stored = self._plan, [self._cached[cell.number] for cell in cells]
        fits = [
            (plan.job(c), self._store.record(own.row)) for c, own in zip(cells, stored, strict=True)
        ]
        found = lane.ask(Rescore(fits), HOME, plan.limits, plan.threads[0])
        if isinstance(found, Failure) and len(cells) > 1:  # so that it costs only its own cell
            for half in (cells[: len(cells) // 2], cells[len(cells) // 2 :]):
                self._rescore(lane, half)
            return
        each = (
            [Scores(problem=found.reason, log=found.log)] if isinstance(found, Failure) else found
        )
        with self._store.transaction():
            for cell, own, scores in zip(cells, stored, each, strict=True):
                row = self._store.save_scores(own.row, plan.scoring_key, scores)
                self._cached[cell.number] = own._replace(scores=row)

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
