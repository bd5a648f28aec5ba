"""A plan, and the cells that it stands for."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bench.support.digests import digest_bytes
from bench.jobs import Entrant, Job, Limits, Params, Plugin, Record, Source


@dataclass(frozen=True)
class Variant:
    """A dataset at one point of its grid and its sweep."""

    label: str
    block: str
    point: str
    varied: Params
    sweep: tuple[str, ...]
    source: Source
    description: Record
    """Its kind, sizes and names, or, under `status`, why it cannot be had."""
    repeats: int
    timed: bool
    identity: str
    """A digest of all that decides its rows."""
    test_rows: Sequence[tuple[int, ...]]
    regressors: Sequence[str] | None
    """The regressor blocks that run on it, if not all."""


@dataclass(frozen=True)
class Runner:
    """A regressor at one point of its grid."""

    label: str
    block: str
    varied: Params
    entrant: Entrant
    failure: Record | None
    identity: str


class Cell(NamedTuple):
    number: int
    variant: Variant
    repeat: int
    threads: int
    runner: Runner

    @property
    def failure(self) -> Record | None:
        """Why it cannot run, if that is known without trying."""
        description = self.variant.description
        return description if "status" in description else self.runner.failure


@dataclass(frozen=True)
class Plan:
    blocks: Sequence[Sequence[Variant]]
    """Variants that differ only in their place in a sweep, smallest first."""
    runners: Sequence[Runner]
    threads: Sequence[int]
    metrics: tuple[Plugin, ...]
    metrics_named: bool
    limits: Limits
    measuring_code: str
    identity: str
    """A digest of what all the cells share."""
    notes: Sequence[str]

    @property
    def variants(self) -> list[Variant]:
        return [variant for block in self.blocks for variant in block]

    def __len__(self) -> int:
        draws = (sum(variant.repeats for variant in block) for block in self.blocks)
        runners = (len(self._runners_on(block[0])) for block in self.blocks)
        return len(self.threads) * sum(map(operator.mul, draws, runners))

    def cells(self) -> Iterator[Cell]:
        """Regressors change fastest: they share one draw, and drift falls on all of them alike."""
        number = 0
        for block in self.blocks:
            runners = self._runners_on(block[0])
            for repeat in range(block[0].repeats):
                for variant in block:
                    for threads in self.threads:
                        for runner in runners:
                            yield Cell(number, variant, repeat, threads, runner)
                            number += 1

    def key(self, cell: Cell) -> str:
        """Empty for an estimator object, whose code no file accounts for."""
        if cell.runner.entrant.plugin.pickled:
            return ""
        variant = cell.variant
        parts = (variant.identity, variant.timed, cell.repeat, cell.threads, cell.runner.identity)
        rows = variant.test_rows[cell.repeat] if variant.test_rows else ""
        return digest_bytes(f"{self.identity} {parts} {rows}".encode())

    def job(self, cell: Cell) -> Job:
        source = cell.variant.source
        if cell.variant.test_rows:
            split = replace(source.split, test_rows=cell.variant.test_rows[cell.repeat])
            source = replace(source, split=split)
        return Job(
            source=source,
            repeat=cell.repeat,
            entrant=cell.runner.entrant,
            metrics=self.metrics,
            metrics_named=self.metrics_named,
            timed=cell.variant.timed,
            threads=cell.threads,
            limits=self.limits,
            measuring_code=self.measuring_code,
        )

    def _runners_on(self, variant: Variant) -> Sequence[Runner]:
        if variant.regressors is None:
            return self.runners
        return [runner for runner in self.runners if runner.block in variant.regressors]
