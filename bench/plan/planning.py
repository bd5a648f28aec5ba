"""The order of the checks: first all that needs no worker, then what plugins must be asked."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from bench import machine
from bench.catalog import Catalog
from bench.contracts import InputError
from bench.support.digests import digest
from bench.folder.layout import RESULT_COLUMNS
from bench.jobs import Entrant, Kind, Limits, Plugin
from bench.support.messages import unknown
from bench.plan.blocks import Entry, combinations, identity
from bench.plan.cells import Plan, Runner
from bench.plan.datasets import check_sizes, dataset_block, repeats_of, variant_blocks
from bench.registry import Registry
from bench.suite import LimitsSection, Suite

MAX_CELLS = 1_000_000
MAX_TUNE_CANDIDATES = 10_000
_DEFAULT_MEMORY_MB = 4096
_LEAST_SETUP_SECONDS = 10


def settle_limits(section: LimitsSection) -> Limits:
    return Limits(
        seconds=section.seconds,
        setup_seconds=section.setup_seconds or max(section.seconds, _LEAST_SETUP_SECONDS),
        memory_mb=section.memory_mb or min(_DEFAULT_MEMORY_MB, machine.memory_mb() // 2),
    )


def make_plan(suite: Suite, open_catalog: Callable[[], Catalog], only: Sequence[str] = ()) -> Plan:
    settings, registry = suite.settings, Registry()
    datasets = [find_entry(suite, registry, "dataset", i) for i in range(len(settings.datasets))]
    regressors = [
        find_entry(suite, registry, "regressor", i) for i in range(len(settings.regressors))
    ]
    threads = list(dict.fromkeys(settings.limits.threads))
    _check_size(suite, datasets, regressors, len(threads))
    dataset_labels, regressor_labels = _labels(datasets), _labels(regressors)
    if strange := [label for label in only if label not in dataset_labels | regressor_labels]:
        problem = unknown("label", strange[0], dataset_labels | regressor_labels)
        raise InputError(f"--only: {problem}")
    wanted_metrics = _find_metrics(suite, registry)

    catalog, notes = open_catalog(), []
    metrics = []
    for wanted in wanted_metrics:
        metric, description = catalog.plugin(wanted)
        if "status" not in description:
            metrics.append(metric)
        elif settings.metrics is None:
            notes.append(f"The metric {metric.name} was left out: {description['reason']}")
        else:
            raise suite.error(["metrics"], f"{metric.name}: {description['reason']}")
    runners = [r for e in regressors for r in _runners(e, catalog, regressor_labels & set(only))]
    blocks = [b for e in datasets for b in variant_blocks(e, catalog, dataset_labels & set(only))]
    named, code = settings.metrics is not None, catalog.environment["code"]
    shared = digest(code, named, sorted((m.name, m.attribute, m.code) for m in metrics))
    limits = settle_limits(settings.limits)
    plan = Plan(blocks, runners, threads, tuple(metrics), named, limits, code, shared, notes)
    if not len(plan):
        raise InputError("--only: none of these datasets is run with any of these regressors")
    return plan


def find_entry(suite: Suite, registry: Registry, kind: Kind, index: int) -> Entry:
    place, block = (f"{kind}s", index), getattr(suite.settings, f"{kind}s")[index]
    try:
        if block.use in suite.objects:
            plugin = Plugin(kind, block.label, pickled=suite.objects[block.use])
        else:
            plugin = registry.find(kind, block.use, suite.base)
    except InputError as error:
        raise suite.error((*place, "use"), error) from None
    entry = Entry(suite, place, block, plugin)
    seen: dict[str, str] = {}
    for section, choices in entry.choices.items():
        for name in choices:
            if seen.setdefault(name, section) != section:
                raise entry.error(f"this is in {seen[name]} too", section, name)
    return entry


def _check_size(suite: Suite, datasets: list[Entry], regressors: list[Entry], threads: int) -> None:
    """By arithmetic alone, so that a huge suite is refused before it is expanded."""
    cells, grids = 0, Counter[str]()
    for entry in regressors:
        grids[entry.label] += combinations(entry.block.grid)
    for entry in datasets:
        points = sum(len(values) for values in entry.choices["sweep"].values()) or 1
        chosen = dataset_block(entry).regressors or grids
        if strange := [label for label in chosen if label not in grids]:
            raise entry.error(unknown("regressor", strange[0], grids), "regressors")
        draws = combinations(entry.block.grid) * points * repeats_of(entry)
        cells += draws * threads * sum(grids[label] for label in set(chosen))
        check_sizes(entry)
    if cells > MAX_CELLS:
        count = f"{cells:,}" if cells < 10**30 else "over 10^30"
        raise InputError(f"{suite.origin}: this makes {count} cells; the limit is {MAX_CELLS:,}")
    for entry in regressors:
        if combinations(entry.choices["tune"]) > MAX_TUNE_CANDIDATES:
            raise entry.error(f"the limit is {MAX_TUNE_CANDIDATES:,} combinations", "tune")


def _labels(entries: list[Entry]) -> set[str]:
    """Every label, with and without grid values, once they have proved distinct."""
    owners: dict[str, Entry] = {}
    for entry in entries:
        for label, _ in entry.labelled_grid():
            if owners.get(label) is entry:
                raise entry.error(f"a repeated value makes the label {label!r} twice", "grid")
            if label in owners:
                other = owners[label].place[1] + 1
                raise entry.error(
                    f"duplicate label {label!r}, as block {other}; give one a `label`"
                )
            owners[label] = entry
    return {*owners, *(entry.label for entry in entries)}


def _find_metrics(suite: Suite, registry: Registry) -> list[Plugin]:
    names = suite.settings.metrics
    try:
        uses = registry.names("metric") if names is None else dict.fromkeys(names)
        metrics = [registry.find("metric", use, suite.base) for use in uses]
    except InputError as error:
        raise suite.error(["metrics"], error) from None
    taken = set(RESULT_COLUMNS)
    for metric in metrics:
        if metric.name in taken:
            raise suite.error(["metrics"], f"results.csv already has a column {metric.name!r}")
        taken.add(metric.name)
    return metrics


def _runners(entry: Entry, catalog: Catalog, only: set[str]) -> Iterator[Runner]:
    grid = [pair for pair in entry.labelled_grid() if not only or only & {pair[0], entry.label}]
    if not grid:
        return
    plugin, description = entry.describe(catalog)
    tune = {name: list(values) for name, values in entry.choices["tune"].items()}
    for label, chosen in grid:
        params = {**entry.block.params, **chosen}
        key = digest(identity(plugin, [params, list(tune.items())], entry.suite.base))
        failure = description if "status" in description else None
        yield Runner(label, entry.label, chosen, Entrant(plugin, params, tune), failure, key)
