"""Hands cells to lanes, each lane in a thread of its own."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial

from bench.execute.pools import AnyLane, LaneLost, Pool
from bench.plan.cells import Cell
from bench.protocol.outcomes import CellResult
from bench.protocol.recipes import Job

_ATTEMPTS = 3


class Dispatch:
    """Runs `cells`, calling `finish` as each ends. `cells` and `finish` are never used at once."""

    def __init__(
        self,
        cells: Iterator[Cell],
        job_for: Callable[[Cell], Job],
        finish: Callable[[Cell, CellResult], None],
    ) -> None:
        self._cells, self._job_for, self._finish = cells, job_for, finish
        self._lock = threading.Lock()
        self._lane_ended = threading.Event()
        self._waiting: deque[Cell] = deque()
        self._losses: Counter[int] = Counter()
        self._stopped = False
        self._failure: BaseException | None = None

    def run(self, pool: Pool, alone: bool) -> None:
        """With `alone`, only one lane is used, so that no cell shares a machine with another."""
        active: dict[AnyLane, threading.Thread] = {}
        ended: deque[AnyLane] = deque()
        try:
            while True:
                self._lane_ended.clear()
                while ended:
                    active.pop(ended.pop()).join()
                if self._failure:
                    break
                if not active and not self._has_more():
                    return
                for lane in pool.lanes():
                    if lane not in active and not (alone and active) and self._has_more():
                        thread = threading.Thread(target=self._drive, args=(lane, ended))
                        active[lane] = thread
                        thread.start()
                self._lane_ended.wait(0.5)
            raise self._failure
        finally:
            with self._lock:
                self._stopped = True
            for lane in active:
                lane.abandon()
            for thread in active.values():
                if thread.is_alive():
                    thread.join()

    def _has_more(self) -> bool:
        with self._lock:
            if not self._waiting and (cell := next(self._cells, None)):
                self._waiting.append(cell)
            return bool(self._waiting)

    def _take(self) -> Cell | None:
        with self._lock:
            if self._stopped:
                return None
            return self._waiting.popleft() if self._waiting else next(self._cells, None)

    def _drive(self, lane: AnyLane, ended: deque[AnyLane]) -> None:
        try:
            self._run_cells(lane)
        except BaseException as failure:
            self._failure = failure
        finally:
            ended.append(lane)
            self._lane_ended.set()

    def _run_cells(self, lane: AnyLane) -> None:
        try:
            while cell := self._take():
                result = lane.run(self._job_for(cell))
                lane.defer(partial(self._keep, cell, result))
                # A failure can rule out the next cell, and a timed cell has the machine to itself.
                if result.status != "ok" or cell.dataset.timed:
                    lane.catch_up()
        except LaneLost as loss:
            assert cell is not None
            self._retry(cell, loss)
        finally:
            lane.catch_up()

    def _keep(self, cell: Cell, result: CellResult) -> None:
        with self._lock:
            # Stopping kills the workers, which is no fault of their cells.
            if not (self._stopped and result.status == "crashed"):
                self._finish(cell, result)

    def _retry(self, cell: Cell, loss: LaneLost) -> None:
        with self._lock:
            self._losses[cell.number] += 1
            if self._losses[cell.number] < _ATTEMPTS:
                self._waiting.append(cell)
            elif not self._stopped:
                reason = f"{loss}, as on each of {_ATTEMPTS} tries"
                self._finish(cell, CellResult(status="crashed", reason=reason))
