"""Finding the few items that matter among many, with fewer trials than items."""

import heapq
from collections.abc import Callable
from itertools import pairwise

FIRST_PARTS = 64


def search_by_halving(try_run: Callable[[int, int], float], count: int, halvings: int) -> None:
    """Try runs of the items, from a start up to an end, and then halves of the most promising.

    `try_run` keeps what it finds, and gives the run's promise: 0 where nothing is to be found.
    """
    waiting: list[tuple[float, int, int]] = []

    def try_between(*edges: int) -> None:
        for start, end in pairwise(edges):
            if (promise := try_run(start, end)) and end - start > 1:
                heapq.heappush(waiting, (-promise, start, end))

    parts = min(count, FIRST_PARTS)
    try_between(*(count * part // parts for part in range(parts + 1)))
    for _ in range(halvings):
        if waiting:
            _, start, end = heapq.heappop(waiting)
            try_between(start, (start + end) // 2, end)
