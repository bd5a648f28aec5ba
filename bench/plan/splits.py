"""A dataset block's `split`: how many repeats it makes, and what it means for a given table."""

import glob
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.plan.blocks import Located
from bench.protocol.descriptions import TableDescription
from bench.protocol.recipes import Split
from bench.suite.schema import DatasetBlock, SplitSection
from bench.support.messages import counted, unknown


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
    if section.kind == "blocks":
        unused.add("test_fraction")
    if section.kind not in ("time", "blocks"):
        unused |= {"gap", "by"}
    if section.test_rows is not None:
        unused = {"kind", "folds", "test_fraction", "gap", "by"}
    for key in sorted(unused):
        if getattr(section, key) != getattr(SplitSection(), key):
            kind = "test_rows" if section.test_rows is not None else f'kind = "{section.kind}"'
            raise source.error(f"this has no meaning beside {kind}", "split", key)
    split = Split(
        section.kind,
        section.test_fraction,
        section.folds,
        max_rows=source.block.max_rows,
        max_test_rows=source.block.max_test_rows,
    )
    if table.has_times and source.block.split is None:
        split = replace(split, kind="time")
    numbers = [
        name for name, levels in zip(table.features, table.levels, strict=True) if not levels
    ]
    if section.by and section.by not in numbers:
        raise source.error(unknown("numeric feature", section.by, numbers), "split", "by")
    if split.in_order:
        return replace(split, folds=_asked_repeats(source), gap=section.gap, by=section.by)
    return split


def explain_split(
    source: Located[DatasetBlock], table: TableDescription, split: Split, repeats: int, copies: int
) -> str:
    """One sentence: which split, why, and what its error therefore means."""
    if _section(source).test_rows is not None or _has_its_own(source, table):
        how = (
            "into its own folds"
            if _has_its_own(source, table)
            else "by the given files of test rows"
        )
        if not copies:
            return f"Split {how}."
        return (
            f"Split {how}, which do not keep copies on one side: in the first, "
            f"{counted(copies, 'test row')} also stand among the training rows."
        )
    cause = source.suite.split_causes.get(source.index)
    why = f", because {cause}" if cause else ""
    if split.kind == "blocks":
        return (
            f"Split into {repeats} blocks of neighbouring rows{why}; the error is that on new "
            f"stretches of rows{_in_time(table)}."
        )
    if split.kind == "time":
        order = "by time" if table.has_times or split.by else "in the rows' order"
        gap = f", after a gap of {counted(split.gap, 'row')}" if split.gap else ""
        if repeats < split.folds:
            order += f" into {counted(repeats, 'test period')} (rows of one time stay together)"
        return f"Split {order}{why}; the error is that on later rows{gap}{_in_time(table)}."
    if table.has_groups:
        return f"Split by group{why}; the error is that on new groups."
    if not cause and source.block.split is None and table.dependence:
        why = f" by default, although {table.dependence}"
    settings = counted(table.settings, "distinct input")
    if table.settings == table.rows:
        return f"Split at random{why}."
    if table.settings_stay_whole:
        return (
            f"Split at random{why}; rows with equal features stay on one side ({settings}), so the "
            "error is that at new ones."
        )
    return (
        f"Split at random{why}; its {settings} cannot be held out whole, so the "
        "error is that of repeating a known input, not of trying a new one."
    )


def _in_time(table: TableDescription) -> str:
    if table.settings == table.rows:
        return ""
    if table.settings_stay_whole_in_time:
        return ", and rows with equal features stay on one side"
    return ", which mostly repeat known values of the features"


def given_test_rows(
    source: Located[DatasetBlock], table: TableDescription
) -> Sequence[tuple[int, ...]]:
    """For each repeat, where the block names files of them or the table has its own.

    All of its own are used, unless the block itself asks for fewer `repeats`.
    """
    if _has_its_own(source, table):
        return table.test_rows[: source.block.repeats]
    return [_read_rows(source, file, table.rows_read) for file in _test_row_files(source)]


def _has_its_own(source: Located[DatasetBlock], table: TableDescription) -> bool:
    return bool(table.test_rows) and source.block.split is None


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
