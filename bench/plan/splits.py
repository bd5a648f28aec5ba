"""A dataset block's `split`: how many repeats it makes, and what it means for a given table."""

import glob
import math
from collections.abc import Sequence
from pathlib import Path

from bench.plan.blocks import Located
from bench.protocol.descriptions import TableDescription
from bench.protocol.recipes import Split
from bench.suite.schema import DatasetBlock, SplitSection


def repeats_of(source: Located[DatasetBlock]) -> int:
    section, repeats = _section(source), _asked_repeats(source)
    if section.test_rows is not None:
        return len(_test_row_files(source))
    return repeats * section.folds if section.kind == "kfold" else repeats


def settle_split(source: Located[DatasetBlock], table: TableDescription) -> Split:
    section = _section(source)
    if section.kind == "group" and not table.has_groups:
        raise source.error("this table has no groups; name their column in params", "split", "kind")
    unused = {"folds"} if section.kind != "kfold" else {"test_fraction"}
    if section.test_rows is not None:
        unused = {"kind", "folds", "test_fraction"}
    for key in sorted(unused):
        if getattr(section, key) != getattr(SplitSection(), key):
            kind = "test_rows" if section.test_rows is not None else f'kind = "{section.kind}"'
            raise source.error(f"this has no meaning beside {kind}", "split", key)
    if section.kind == "time" or (table.has_times and source.block.split is None):
        blocks = _asked_repeats(source)
        return Split("time", section.test_fraction, blocks, max_rows=source.block.max_rows)
    return Split(section.kind, section.test_fraction, section.folds, max_rows=source.block.max_rows)


def given_test_rows(
    source: Located[DatasetBlock], table: TableDescription
) -> Sequence[tuple[int, ...]]:
    """For each repeat, where the block names files of them."""
    return [_read_rows(source, file, table.rows_read) for file in _test_row_files(source)]


def _test_row_files(source: Located[DatasetBlock]) -> list[Path]:
    if (pattern := _section(source).test_rows) is None:
        return []
    base = source.suite.base
    if not (names := glob.glob(pattern, root_dir=base)):  # noqa: PTH207 (it may be absolute)
        raise source.error(f"no file matches {pattern!r} in {base}", "split", "test_rows")
    # Shorter names first, so that test_2 comes before test_10.
    return [base / name for name in sorted(names, key=lambda name: (len(name), name))]


def _read_rows(source: Located[DatasetBlock], file: Path, count: int) -> tuple[int, ...]:
    rows, place = set(), ("split", "test_rows")
    for word in file.read_text("utf-8-sig", "replace").replace(",", " ").split():
        try:
            row = float(word)  # numpy.savetxt writes whole numbers as 1.21e+02
        except ValueError:
            row = math.nan
        if not (row >= 0 and row.is_integer()):
            raise source.error(f"{file} has {word!r:.40}, which is no row number", *place)
        rows.add(int(row))
    if not rows:
        raise source.error(f"{file} is empty", *place)
    if max(rows) >= count:
        raise source.error(f"{file} has row {max(rows)}; the table's are 0 to {count - 1}", *place)
    return tuple(sorted(rows))


def _asked_repeats(source: Located[DatasetBlock]) -> int:
    return source.block.repeats or source.suite.settings.repeats


def _section(source: Located[DatasetBlock]) -> SplitSection:
    return source.block.split or SplitSection()
