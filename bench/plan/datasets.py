"""A dataset block -> its variants."""

import glob
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import machine
from bench.catalog import Catalog
from bench.support.digests import digest
from bench.jobs import SIZES, Params, Record, Source, Split
from bench.plan.blocks import Entry, identity, named_files, spell
from bench.plan.cells import Variant
from bench.suite import DatasetBlock, SplitSection

_COPIES = 3  # as drawn, as prepared, and as lent to the regressor


def repeats_of(entry: Entry) -> int:
    split, repeats = _split(entry), _asked_repeats(entry)
    if split.test_rows is not None:
        return len(_test_row_files(entry))
    return repeats * split.folds if split.kind == "kfold" else repeats


def check_sizes(entry: Entry) -> None:
    """Refuse impossible sizes before a plugin can try to allocate them."""
    given: dict[str, list[object]] = {name: [value] for name, value in entry.block.params.items()}
    base = {name: values[0] for name, values in given.items()}
    for section, choices in {"params": given, **entry.choices}.items():
        for name in (*SIZES, "m"):
            for value in choices.get(name, ()):
                least = 2 if name == "n" else 1
                if name != "m" and (type(value) is not int or value < least):
                    problem = f"expected a whole number of {least} or more, not {value!r}"
                    raise entry.error(problem, section, name)
                sizes = {k: v for k, v in {**base, name: value}.items() if type(v) is int}
                _check_memory(entry, sizes.get("n", 2) + sizes.get("n_test", 1), sizes.get("m", 1))


def variant_blocks(entry: Entry, catalog: Catalog, only: set[str]) -> Iterator[list[Variant]]:
    """For each point of the grid, the variants of its sweep. `only` holds labels, if any."""
    block = dataset_block(entry)
    plugin, description = entry.describe(catalog)
    seed = int(digest(entry.suite.settings.seed, plugin.name), 16)
    test_rows = [_read_rows(entry, file) for file in _test_row_files(entry)]
    for label, chosen in entry.labelled_grid():
        if only and not only & {label, entry.label}:
            continue
        variants = []
        for swept, axes in _sweep_points({**block.params, **chosen}, block):
            params = {**block.params, **chosen, **swept}
            source = Source(plugin, params, seed, block.standardize, block.decoys)
            if "status" in description:
                found = {**{k: params[k] for k in (*SIZES, "m") if k in params}, **description}
            else:
                source, found = _resolve(entry, catalog, source, description, test_rows)
            rows = Path(source.table).name or identity(plugin, params, entry.suite.base)
            settings = (source.params, seed, block.standardize, block.decoys, repr(source.split))
            variants.append(
                Variant(
                    label=label,
                    block=entry.label,
                    point=spell(swept),
                    varied={**chosen, **swept},
                    sweep=axes,
                    source=source,
                    description=found,
                    repeats=repeats_of(entry),
                    timed=entry.suite.settings.timing or bool(block.sweep),
                    identity=digest(rows, settings),
                    test_rows=test_rows,
                    regressors=block.regressors,
                )
            )
        yield sorted(variants, key=_size) if {"n", "m"} & block.sweep.keys() else variants


def _size(variant: Variant) -> tuple[bool, int, int]:
    """Along either axis, smaller sizes come first; the point that both share lies in the middle."""
    sizes = variant.description
    n, m = (size if type(size := sizes.get(axis)) is int else 0 for axis in ("n", "m"))
    return not {"n", "m"} & set(variant.sweep), n, m


def _sweep_points(params: Params, block: DatasetBlock) -> list[tuple[Params, tuple[str, ...]]]:
    """One axis at a time around `params`. A point that several axes share is measured once."""
    centre = {axis: params[axis] for axis in block.sweep if axis in params}
    points: dict[str, tuple[Params, tuple[str, ...]]] = {}
    for axis, values in block.sweep.items():
        for value in values:
            point = {
                name: v
                for name in block.sweep
                if (v := {**centre, axis: value}.get(name)) is not None
            }
            _, axes = points.get(spell(point), (point, ()))
            points[spell(point)] = point, tuple(dict.fromkeys((*axes, axis)))
    return list(points.values()) or [({}, ())]


def _resolve(
    entry: Entry,
    catalog: Catalog,
    source: Source,
    plugin: Record,
    test_rows: list[tuple[int, ...]],
) -> tuple[Source, Record]:
    """Ask the plugin for this variant, and settle its sizes."""
    ours = {k: v for k, v in source.params.items() if k in SIZES and k not in plugin["parameters"]}
    theirs = {k: v for k, v in source.params.items() if k not in ours}
    files = named_files(theirs, entry.suite.base)
    seed = source.seed if "rng" in plugin["parameters"] else 0
    found = entry.accept(catalog.dataset(Source(source.plugin, theirs, seed), files))
    if "status" in found:
        return source, {**ours, **found}
    if found["kind"] == "generator":
        if dataset_block(entry).split:
            raise entry.error("generated data is drawn afresh for each repeat, not split", "split")
        if found["fixed"] and ours:
            raise entry.error("this dataset's design is fixed", "params", min(ours))
        sizes = {"family": entry.block.use, **ours}
    else:
        source = replace(
            source, params=ours, table=found["file"], split=_settle_split(entry, found)
        )
        for file, rows in zip(_test_row_files(entry), test_rows, strict=True):
            if rows[-1] >= found["rows_read"]:
                problem = (
                    f"{file} has row {rows[-1]}; the table's are 0 to {found['rows_read'] - 1}"
                )
                raise entry.error(problem, "split", "test_rows")
        first = replace(source.split, test_rows=test_rows[0] if test_rows else None)
        tried = first.folds if first.kind in ("kfold", "time") else 1
        sizes = entry.accept(catalog.split(replace(source, split=first), tried), "split")
    found = {**found, **sizes, "m": len(found["features"])}
    if "status" not in found:
        _check_memory(entry, found["n"] + found["n_test"], found["m"] + source.decoys)
    return source, found


def _settle_split(entry: Entry, table: Record) -> Split:
    section = _split(entry)
    if section.kind == "group" and not table["grouped"]:
        raise entry.error("name the column that holds the groups, as params.group", "split", "kind")
    unused = {"folds"} if section.kind != "kfold" else {"test_fraction"}
    if section.test_rows is not None:
        unused = {"kind", "folds", "test_fraction"}
    for key in sorted(unused):
        if getattr(section, key) != getattr(SplitSection(), key):
            kind = "test_rows" if section.test_rows is not None else f'kind = "{section.kind}"'
            raise entry.error(f"this has no meaning beside {kind}", "split", key)
    kind = "time" if table["has_times"] and dataset_block(entry).split is None else section.kind
    return Split(
        kind, section.test_fraction, _asked_repeats(entry) if kind == "time" else section.folds
    )


def _check_memory(entry: Entry, rows: int, columns: int) -> None:
    if _COPIES * 8 * rows * columns > machine.memory_mb() * 1e6:
        needed = _COPIES * 8 * rows * columns // 10**9
        raise entry.error(
            f"{rows:,} rows by {columns:,} features need {needed:,} GB, "
            f"and this machine has {machine.memory_mb() / 1000:.0f} GB"
        )


def _test_row_files(entry: Entry) -> list[Path]:
    if (pattern := _split(entry).test_rows) is None:
        return []
    names = glob.glob(pattern, root_dir=entry.suite.base)  # noqa: PTH207 (it may be absolute)
    if not names:
        raise entry.error(
            f"no file matches {pattern!r} in {entry.suite.base}", "split", "test_rows"
        )
    # Shorter names first, so that test_2 comes before test_10.
    return [entry.suite.base / name for name in sorted(names, key=lambda name: (len(name), name))]


def _read_rows(entry: Entry, file: Path) -> tuple[int, ...]:
    rows = set()
    for word in file.read_text("utf-8-sig", "replace").replace(",", " ").split():
        try:
            row = float(word)  # numpy.savetxt writes whole numbers as 1.21e+02
        except ValueError:
            row = math.nan
        if not (row >= 0 and row.is_integer()):
            raise entry.error(
                f"{file} has {word!r:.40}, which is no row number", "split", "test_rows"
            )
        rows.add(int(row))
    if not rows:
        raise entry.error(f"{file} is empty", "split", "test_rows")
    return tuple(sorted(rows))


def dataset_block(entry: Entry) -> DatasetBlock:
    assert isinstance(entry.block, DatasetBlock)
    return entry.block


def _asked_repeats(entry: Entry) -> int:
    return dataset_block(entry).repeats or entry.suite.settings.repeats


def _split(entry: Entry) -> SplitSection:
    return dataset_block(entry).split or SplitSection()
