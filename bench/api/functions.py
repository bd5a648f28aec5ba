"""The Python interface: run, load, merge, compare, export and load_model."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.analysis.comparison import Aspect, Comparison, compare_runs
from bench.api.finishing import write_summaries
from bench.api.run import Run
from bench.api.subjects import PathLike, Regressors, Subject, order_for
from bench.api.supervisor import DEFAULT_STORE, Options, Progress, Supervisor, no_progress
from bench.contracts import InputError
from bench.results import output_folder
from bench.results.compared import compared_runs
from bench.results.info import write_info
from bench.results.merging.joining import join
from bench.results.merging.writing import write_merged
from bench.tabular.model.exporting import open_pipeline, require_room, save_pipeline
from bench.tabular.model.fitting import fit_pipeline
from bench.tabular.model.model_file import is_model_file
from bench.tabular.model.pipeline import Pipeline
from bench.tabular.model.refitting import Chosen
from bench.tabular.suite import Choices


def run(
    suite: Subject,
    *,
    regressors: Regressors | None = None,
    split: str | None = None,
    suspects: str | None = None,
    bounds: Sequence[float | None] | None = None,
    out: PathLike | None = None,
    store: PathLike = DEFAULT_STORE,
    jobs: int | None = None,
    fresh: bool = False,
    timing: bool = False,
    report: bool = True,
    only: str | Sequence[str] = (),
    scheduler: str | None = None,
    progress: Progress = no_progress,
    command: str = "",
    **table: Any,
) -> Run:
    """Run a suite, or compare regressors on a table.

    `suite` is a suite's path, a shipped suite's name, or a suite's content as a dict. With
    `target=`, it is a table's path or a DataFrame, and the other settings for reading one (`drop`,
    `group`, `missing`, ...) may follow. `regressors` are names, import paths or estimator objects,
    in a list or by label; they join a suite's own, and replace those chosen for a table.
    Several targets, in a list, make a dataset each. `split` is "random", "group", "time" or
    "blocks", in place of what the table's rows call for. `suspects="set-aside"` leaves out rows
    whose values look mistyped. `bounds` are the least and the greatest possible target, with None
    for an open end. `timing` times every cell with care, as `timing = true` in a suite does.

    Bad input raises `bench.InputError`. A cell that fails raises nothing: see its `status`.
    """
    choices = Choices(split, suspects, bounds)
    options = Options(
        out=None if out is None else Path(out),
        store=Path(store),
        jobs=jobs,
        fresh=fresh,
        timing=timing,
        report=report,
        only=(only,) if isinstance(only, str) else tuple(only),
        scheduler=scheduler,
        command=command or _command(suite, table | choices.given),
    )
    order = order_for(suite, regressors, table, options.store, choices)
    with Supervisor(order, options) as supervisor:
        return supervisor.run(progress)


def load(run_dir: PathLike) -> Run:
    """Open a run's folder."""
    if is_model_file(Path(run_dir)):
        raise InputError(
            f"{run_dir}: this is a model file, not a run's folder; it is for `predict`, or for "
            "`bench.load_model`"
        )
    return Run.open(Path(run_dir))


def merge(*sources: PathLike | Run, out: PathLike | None = None, report: bool = True) -> Run:
    """Join runs, and CSV files of published scores, into one run in the folder `out`.

    Cells are paired only where their rows are identical. Sources that clash raise
    `bench.InputError` with the cause, and nothing is written.
    """
    joined = join([each.folder if isinstance(each, Run) else Path(each) for each in sources])
    folder = output_folder.new_folder("merged", datetime.now(UTC)) if out is None else Path(out)
    with output_folder.whole_or_not_at_all(folder, joined.info.identity):
        run = Run(folder.absolute(), write_merged(folder, joined))
        write_summaries(run)
        if report:
            from bench.report.build import build_report  # Matplotlib takes a second to import

            build_report(run)
        write_info(folder, run.info)
    return run


def export(
    run: PathLike | Run, out: PathLike, *, regressor: str | None = None, dataset: str | None = None
) -> Pipeline:
    """Fit the recommended regressor, or the one with this label, and save it in the file `out`.

    Returns it, as `fit_best` does. `dataset` picks one of several tables.
    """
    run = run if isinstance(run, Run) else load(run)
    chosen, path = Chosen.of(run, run.objects, regressor, dataset), Path(out).expanduser()
    if run.info.regressors[chosen.label].environment:
        raise InputError(
            f"{chosen.label} lives in an environment of its own, which a model file cannot hold. "
            "Predict from the run's folder, or export another with --regressor."
        )
    require_room(path)
    pipeline = fit_pipeline(chosen)
    save_pipeline(pipeline, path)
    return pipeline


def load_model(file: PathLike, *, trust: str | Sequence[str] = ()) -> Pipeline:
    """Open what `export` saved. `trust` names further types that it may hold, each in full."""
    return open_pipeline(Path(file).expanduser(), [trust] if isinstance(trust, str) else trust)


def compare(
    base: PathLike | Run,
    *others: PathLike | Run,
    tolerances: Mapping[str, float] | None = None,
    only: Aspect | None = None,
) -> Comparison:
    """What got worse or better in `others`. `tolerances` are percentages, by metric or cost.

    `only` is "accuracy" for the metrics alone, or "cost" for the times and memory alone.
    """
    runs = [run if isinstance(run, Run) else load(run) for run in (base, *others)]
    first, *rest = compared_runs(runs)
    return compare_runs(first, rest, tolerances, only)


def _command(suite: Subject, table: Mapping[str, Any]) -> str:
    subject = repr(os.fspath(suite)) if isinstance(suite, str | os.PathLike) else "..."
    return f"bench.run({', '.join([subject, *(f'{k}={v!r}' for k, v in table.items())])})"
