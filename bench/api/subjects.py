"""From whatever a user asks to run, to a suite."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast, get_args

from bench.api.supervisor import Order
from bench.contracts import InputError
from bench.execute.store import tables_folder
from bench.protocol.recipes import Params
from bench.results.info import INFO_FILE
from bench.suite.readers import PATH, TARGET, reader_for
from bench.suite.reading import find_suite, parse_suite, read_toml
from bench.support.messages import unknown
from bench.tabular.inspection import Inspect
from bench.tabular.split_advice import SplitKind
from bench.tabular.suite import settled, table_suite

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]
Subject: TypeAlias = "PathLike | Mapping[str, Any] | pd.DataFrame"
Regressors: TypeAlias = Sequence[Any] | Mapping[str, Any]


def order_for(
    subject: Subject,
    regressors: Regressors | None,
    table: Params,
    store: Path,
    split: str | None = None,
) -> Order:
    """`table` has the settings for reading one. A DataFrame is saved beside the `store`."""
    blocks = [] if regressors is None else _blocks(regressors)
    table = {name: _plain(value) for name, value in table.items() if value is not None}
    if isinstance(subject, Mapping):
        content, name, origin, base = dict(subject), "suite", "the suite", Path.cwd()
    elif not isinstance(subject, str | os.PathLike) or TARGET in table:
        path, name = _table_file(subject, table, store)
        suite = table_suite(path, name, table, blocks)
        settle = partial(settled, suite, split=_split_kind(split), chooses_regressors=not blocks)
        return Order(suite, Inspect, settle, side_by_side=not blocks)
    else:
        path = find_suite(Path(subject))
        if path.suffix.lower() in reader_for(path).suffixes:
            raise InputError(f"{path}: to run on a table, name the column to predict with --target")
        content, name, origin, base = read_toml(path), path.stem, str(path), path.parent
        if (path.parent / INFO_FILE).is_file():
            _follow_moved_tables(content, path.parent.resolve())
    if split is not None:
        raise InputError("split: this is for a table; in a suite, each dataset has its own `split`")
    if table:
        raise InputError(f"{min(table)}: this is no option for a suite; only a table has settings")
    if blocks and isinstance(own := content.get("regressors", []), list):
        content["regressors"] = [*own, *blocks]
    return Order(parse_suite(content, name, origin, base), Inspect)


def _follow_moved_tables(content: dict[str, Any], folder: Path) -> None:
    """The suite that a run saves names its table in full, and may have been moved with it."""
    from bench.tabular.model.refitting import possible_moves

    blocks = content.get("datasets")
    for block in blocks if isinstance(blocks, list) else ():
        match block:
            case {"params": {"path": str(written)} as params} if not (folder / written).exists():
                for move in islice(possible_moves(Path(written), folder), 1):
                    params[PATH] = str(move.of(Path(written)))


def _split_kind(split: str | None) -> SplitKind | None:
    if split is not None and split not in get_args(SplitKind):
        raise InputError(f"split: {unknown('kind', str(split), get_args(SplitKind))}")
    return cast(SplitKind | None, split)


def _table_file(table: object, settings: Params, store: Path) -> tuple[Path, str]:
    """With the name that its run gets."""
    if isinstance(table, str | os.PathLike):
        if (path := Path(table).expanduser()).suffix.lower() == ".toml":
            raise InputError(f"{path}: --target is for a table; a suite names its own")
        return path, path.stem
    if TARGET not in settings:
        raise InputError("name the DataFrame's column to predict, as target=...")
    from bench.suite.dataframes import save_frame  # the command line plans without pandas

    return save_frame(table, tables_folder(store)), "table"


def _plain(value: Any) -> Any:
    """As a suite would hold it, from what NumPy, pandas or Python may give."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | set) else value


def _blocks(regressors: Regressors) -> list[dict[str, Any]]:
    if isinstance(regressors, Mapping):
        return [{"use": use, "label": label} for label, use in regressors.items()]
    if isinstance(regressors, str) or hasattr(regressors, "fit"):
        regressors = [regressors]
    return [dict(use) if isinstance(use, Mapping) else {"use": use} for use in regressors]
