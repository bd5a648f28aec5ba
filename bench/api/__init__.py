"""The Python interface: run, load and compare."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bench.contracts import InputError
from bench.folder.layout import read_info
from bench.running import Options, Progress, Supervisor, no_progress
from bench.store import tables_folder
from bench.suite import find_suite, parse_suite, read_toml

if TYPE_CHECKING:
    import pandas as pd

    from bench.analysis.comparison import Comparison
    from bench.results import Run

PathLike: TypeAlias = str | os.PathLike[str]
Subject: TypeAlias = "PathLike | Mapping[str, Any] | pd.DataFrame"
Regressors: TypeAlias = Sequence[Any] | Mapping[str, Any]

DEFAULT_STORE = "results/store.sqlite"


def run(
    suite: Subject,
    *,
    regressors: Regressors | None = None,
    out: PathLike | None = None,
    store: PathLike = DEFAULT_STORE,
    jobs: int = 1,
    fresh: bool = False,
    report: bool = True,
    only: str | Sequence[str] = (),
    scheduler: str | None = None,
    progress: Progress = no_progress,
    command: str = "",
    **table: Any,
) -> "Run":
    """Run a suite, or compare regressors on a table.

    `suite` is a suite's path, a shipped suite's name, or a suite's content as a dict. With
    `target=`, it is a table's path or a DataFrame, and the other settings for reading one (`drop`,
    `group`, `missing`, ...) may follow. `regressors` are names, import paths or estimator objects,
    in a list or by label; they join a suite's own, and replace those chosen for a table.

    Bad input raises `bench.InputError`. A cell that fails raises nothing: see its `status`.
    """
    options = Options(
        out=None if out is None else Path(out),
        store=Path(store),
        jobs=jobs,
        fresh=fresh,
        report=report,
        only=(only,) if isinstance(only, str) else tuple(only),
        scheduler=scheduler,
        command=command or _command(suite, table),
    )
    with supervise(suite, options, () if regressors is None else regressors, table) as supervisor:
        return supervisor.run(progress)


def load(run_dir: PathLike) -> "Run":
    """Open a run's folder."""
    from bench.results import Run

    return Run(Path(run_dir), read_info(Path(run_dir)))


def compare(
    base: "PathLike | Run", *others: "PathLike | Run", tolerances: Mapping[str, float] | None = None
) -> "Comparison":
    """What got worse or better in `others`. `tolerances` are percentages, by metric or cost."""
    from bench.analysis.comparison import compare_runs

    runs = [load(run) if isinstance(run, str | os.PathLike) else run for run in (base, *others)]
    return compare_runs(runs[0], runs[1:], tolerances or {})


def supervise(
    subject: Subject, options: Options, regressors: Regressors, table: Mapping[str, Any]
) -> Supervisor:
    """A supervisor for whichever kind of thing `subject` is, ready to plan or to run."""
    blocks = _blocks(regressors)
    table = {name: value for name, value in table.items() if value is not None}
    if isinstance(subject, Mapping):
        content, name, origin, base = dict(subject), "suite", "the suite", Path.cwd()
    elif not isinstance(subject, str | os.PathLike) or "target" in table:
        return _supervise_table(subject, options, blocks, table)
    else:
        path = find_suite(Path(subject))
        if path.suffix.lower() in _TABLE_SUFFIXES:
            raise InputError(f"{path}: to run on a table, name the column to predict with --target")
        content, name, origin, base = read_toml(path), path.stem, str(path), path.parent
    if table:
        raise InputError(f"{min(table)}: this is no option for a suite; only a table has settings")
    if blocks and isinstance(own := content.get("regressors", []), list):
        content["regressors"] = [*own, *blocks]
    return Supervisor(parse_suite(content, name, origin, base), options)


_TABLE_SUFFIXES = [".csv", ".tsv", ".data", ".dat", ".xlsx", ".xls", ".parquet", ".arff"]


def _supervise_table(
    table: "PathLike | pd.DataFrame",
    options: Options,
    regressors: list[dict[str, Any]],
    settings: Mapping[str, Any],
) -> Supervisor:
    from bench.table_suite import save_frame, suited_to_size, table_suite

    if isinstance(table, str | os.PathLike):
        path, name = Path(table).expanduser(), Path(table).stem
        if path.suffix.lower() == ".toml":
            raise InputError(f"{path}: --target is for a table; a suite names its own")
    elif not hasattr(table, "to_parquet"):
        raise InputError(f"expected a path, a dict or a DataFrame, not a {type(table).__name__}")
    elif "target" not in settings:
        raise InputError("name the DataFrame's column to predict, as target=...")
    else:
        path, name = save_frame(table, tables_folder(options.store)), "table"
    plain = {name: _plain(value) for name, value in settings.items()}
    supervisor = Supervisor(table_suite(path, name, plain, regressors), options, save_suite=True)
    if not regressors:
        try:
            supervisor.suite = suited_to_size(supervisor.suite, supervisor.catalog)
        except BaseException:
            supervisor.close()
            raise
    return supervisor


def _plain(value: Any) -> Any:
    """As a suite would hold it, from what NumPy, pandas or Python may give."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | set) else value


def _blocks(regressors: Regressors) -> list[dict[str, Any]]:
    if isinstance(regressors, Mapping):
        return [{"use": use, "label": label} for label, use in regressors.items()]
    if isinstance(regressors, str) or hasattr(regressors, "fit"):
        regressors = [regressors]
    return [dict(use) if isinstance(use, Mapping) else {"use": use} for use in regressors]


def _command(suite: Subject, table: Mapping[str, Any]) -> str:
    subject = repr(os.fspath(suite)) if isinstance(suite, str | os.PathLike) else "..."
    return f"bench.run({', '.join([subject, *(f'{k}={v!r}' for k, v in table.items())])})"
