"""A suite with its plugins found, and every check made that needs no worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.contracts import InputError
from bench.plan.blocks import Located, labelled_grid, locate_block
from bench.plan.members import expanded, matching_files
from bench.plan.sizes import check_size
from bench.protocol.recipes import Limits, Plugin
from bench.suite.registry import Registry
from bench.suite.schema import Block, DatasetBlock, LimitsSection, RegressorBlock, Suite
from bench.support import machine
from bench.support.messages import unknown

_DEFAULT_MEMORY_MB = 4096
_LEAST_SETUP_SECONDS = 10


@dataclass(frozen=True)
class Draft:
    suite: Suite
    datasets: Sequence[Located[DatasetBlock]]
    regressors: Sequence[Located[RegressorBlock]]
    metrics: Sequence[Plugin]

    def __post_init__(self) -> None:
        check_size(self.suite, self.datasets, self.regressors)


@dataclass(frozen=True)
class ChosenLabels:
    """The labels that `--only` names on each side. An empty set leaves that side whole."""

    datasets: set[str]
    regressors: set[str]


def make_draft(suite: Suite) -> Draft:
    settings, registry = suite.settings, Registry()
    datasets = [locate_block(suite, registry, *each) for each in enumerate(settings.datasets)]
    regressors = [locate_block(suite, registry, *each) for each in enumerate(settings.regressors)]
    files = [one for source in datasets for one in expanded(source, matching_files(source))]
    return Draft(suite, files, regressors, _find_metrics(suite, registry))


def settle_limits(section: LimitsSection) -> Limits:
    return Limits(
        seconds=section.seconds,
        setup_seconds=section.setup_seconds or max(section.seconds, _LEAST_SETUP_SECONDS),
        memory_mb=section.memory_mb or min(_DEFAULT_MEMORY_MB, machine.memory_mb() // 2),
    )


def select(draft: Draft, only: Sequence[str]) -> ChosenLabels:
    """Once every label has proved distinct, and every mention of one has proved right."""
    datasets, regressors = _labels(draft.datasets), _labels(draft.regressors)
    if (baseline := draft.suite.settings.baseline) and baseline not in regressors:
        raise draft.suite.error(["baseline"], unknown("regressor", baseline, regressors))
    for source in draft.datasets:
        if (reference := source.block.reference) and reference not in datasets:
            raise source.error(unknown("dataset", reference, datasets), "reference")
    sides = [
        {*labels, *(name for source in labels.values() for name in (source.label, source.parent))}
        for labels in (datasets, regressors)
    ]
    known = set.union(*sides) - {""}
    if strange := [label for label in only if label not in known]:
        raise InputError(f"--only: {unknown('label', strange[0], known)}")
    return ChosenLabels(*(side & set(only) for side in sides))


def _labels(sources: Sequence[Located[Block]]) -> Mapping[str, Located[Block]]:
    """The block behind each label, grid values included."""
    owners: dict[str, Located[Block]] = {}
    for source in sources:
        for label, _ in labelled_grid(source.label, source.block):
            if owners.get(label) is source:
                raise source.error(f"a repeated value makes the label {label!r} twice", "grid")
            if label in owners:
                other = owners[label].index + 1
                raise source.error(
                    f"duplicate label {label!r}, as block {other}; give one a `label`"
                )
            owners[label] = source
    return owners


def _find_metrics(suite: Suite, registry: Registry) -> list[Plugin]:
    names = suite.settings.metrics
    try:
        uses = registry.names("metric") if names is None else dict.fromkeys(names)
        return [registry.find("metric", use, suite.base) for use in uses]
    except InputError as error:
        raise suite.error(["metrics"], error) from None
