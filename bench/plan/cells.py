"""A plan, and the cells that it stands for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bench.plan.datasets import Dataset
from bench.plan.entrants import Entrant
from bench.protocol.descriptions import MetricDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import EXTRAS, Code, Job, Limits, Plugin
from bench.support.digests import digest, digest_bytes


@dataclass(frozen=True)
class Cell:
    """One entrant on one dataset, at one repeat and one count of threads."""

    number: int
    dataset: Dataset
    repeat: int
    threads: int
    entrant: Entrant

    @property
    def failure(self) -> Failure | None:
        """Why it cannot run, if that is known without trying."""
        description = self.dataset.description
        return description if isinstance(description, Failure) else self.entrant.failure


@dataclass(frozen=True)
class PlannedMetric:
    plugin: Plugin
    description: MetricDescription


@dataclass(frozen=True)
class Plan:
    sweeps: Sequence[Sequence[Dataset]]
    """Datasets that differ only in their place in a sweep, smallest first. Most stand alone."""
    entrants: Sequence[Entrant]
    threads: Sequence[int]
    metrics: Sequence[PlannedMetric]
    metrics_named: bool
    limits: Limits
    measuring_code: Code
    fitting_code: str
    floor: bool
    predictions_mb: float
    notes: Sequence[str]

    @property
    def datasets(self) -> list[Dataset]:
        return [dataset for sweep in self.sweeps for dataset in sweep]

    def __len__(self) -> int:
        cells = (dataset.repeats * len(self._entrants_on(dataset)) for dataset in self.datasets)
        return len(self.threads) * sum(cells)

    def cells(self) -> Iterator[Cell]:
        """Entrants change fastest: they share one draw, and drift falls on all of them alike."""
        number = 0
        for sweep in self.sweeps:
            entrants = self._entrants_on(sweep[0])
            for repeat in range(max(dataset.repeats for dataset in sweep)):
                for dataset in (each for each in sweep if repeat < each.repeats):
                    for threads in self.threads:
                        for entrant in entrants:
                            yield Cell(number, dataset, repeat, threads, entrant)
                            number += 1

    def key(self, cell: Cell) -> str:
        """Of its fit. Empty for an estimator object, whose code no file accounts for."""
        if cell.entrant.recipe.plugin.pickled:
            return ""
        dataset = cell.dataset
        parts = (dataset.identity, dataset.timed, cell.repeat, cell.threads, cell.entrant.identity)
        rows = dataset.test_rows[cell.repeat] if dataset.test_rows else ""
        return digest_bytes(f"{self._identity} {parts} {rows}".encode())

    def job(self, cell: Cell) -> Job:
        data = cell.dataset.recipe
        if cell.dataset.test_rows:
            split = replace(data.split, test_rows=cell.dataset.test_rows[cell.repeat])
            data = replace(data, split=split)
        return Job(
            data=data,
            repeat=cell.repeat,
            model=cell.entrant.recipe,
            threads=cell.threads,
            limits=self.limits,
            measuring_code=self.measuring_code,
            metrics=tuple(metric.plugin for metric in self.metrics),
            floor=self.floor,
            extras=self.extras,
            timed=cell.dataset.timed,
            drawn=cell.repeat == 0,
        )

    @cached_property
    def extras(self) -> frozenset[str]:
        return EXTRAS & {need for each in self.metrics for need in each.description.info["needs"]}

    @cached_property
    def scoring_key(self) -> str:
        """With a cell's fit, all that decides its scores."""
        codes = [
            (m.plugin.name, m.plugin.attribute, m.description.code.digest) for m in self.metrics
        ]
        return digest(self.measuring_code.digest, self.floor, sorted(codes))

    @cached_property
    def _identity(self) -> str:
        """A digest of what all the fits share."""
        return digest(self.fitting_code, self.measuring_code.libraries)

    def _entrants_on(self, dataset: Dataset) -> Sequence[Entrant]:
        if (chosen := dataset.source.block.regressors) is None:
            return self.entrants
        return [entrant for entrant in self.entrants if entrant.source.label in chosen]
