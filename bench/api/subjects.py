"""From whatever a user asks to run, to a suite."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bench.api.supervisor import Order
from bench.contracts import InputError
from bench.execute.store import tables_folder
from bench.protocol.recipes import Params
from bench.results.info import INFO_FILE
from bench.suite.readers import TARGET, reader_for
from bench.suite.reading import find_suite, parse_suite, read_toml
from bench.tabular.inspection import Inspect
from bench.tabular.suite import Choices, remarks, settled, table_suite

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
    choices: Choices,
) -> Order:
    """`table` has the settings for reading one. A DataFrame is saved beside the `store`."""
    blocks = [] if regressors is None else _blocks(regressors)
    table = {name: _plain(value) for name, value in table.items() if value is not None}
    if isinstance(subject, Mapping):
        content, name, origin, base = dict(subject), "suite", "the suite", Path.cwd()
    elif not isinstance(subject, str | os.PathLike) or TARGET in table:
        path, name = _table_file(subject, table, store)
        suite = table_suite(path, name, table, blocks, Choices(**_plain(choices.given)))
        settle = partial(settled, suite, split=choices.split, chooses_regressors=not blocks)
        return Order(suite, Inspect, settle, not blocks, partial(remarks, tables_folder(store)))
    else:
        path = find_suite(Path(subject))
        if path.suffix.lower() in reader_for(path).suffixes:
            raise InputError(f"{path}: to run on a table, name the column to predict with --target")
        content, name, origin, base = read_toml(path), path.stem, str(path), path.parent
    for name in choices.given:
        raise InputError(
            f"{name}: this is for a table; in a suite, each dataset has its own `{name}`"
        )
    if table:
        raise InputError(f"{min(table)}: this is no option for a suite; only a table has settings")
    if blocks and isinstance(own := content.get("regressors", []), list):
        content["regressors"] = [*own, *blocks]
    suite = parse_suite(content, name, origin, base)
    order = Order(suite, Inspect, remarks=partial(remarks, tables_folder(store)))
    if isinstance(subject, Mapping) or not (base / INFO_FILE).is_file():
        return order
    from bench.tabular.recorded import with_moved_tables  # it reads the run, and so needs pandas

    return replace(order, settle=partial(with_moved_tables, suite))


def _table_file(table: object, settings: Params, store: Path) -> tuple[Path, str]:
    """With the name that its run gets."""
    if isinstance(table, str | os.PathLike):
        if (path := Path(table).expanduser()).suffix.lower() == ".toml":
            raise InputError(f"{path}: --target is for a table; a suite names its own")
        return path, path.stem
    if TARGET not in settings:
        raise InputError("name the DataFrame's column to predict, as target=...")
    from bench.tabular.dataframes import save_frame  # the command line plans without pandas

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
