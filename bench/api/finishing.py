"""The end of a run: its tables, its findings and its report."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bench.analysis.scaling import scaling_laws
from bench.api.run import Run
from bench.execute.schedule import FinishedCell
from bench.plan.cells import Plan
from bench.report.findings import write_findings
from bench.results.frames import write_frame
from bench.results.info import RunInfo
from bench.results.writing import write_cells


def write_tables(
    folder: Path,
    info: RunInfo,
    plan: Plan,
    cells: Iterable[FinishedCell],
    objects: Mapping[str, bytes],
) -> Run:
    write_cells(folder, plan, cells)
    run = Run(folder.absolute(), info, objects)
    write_summaries(run)
    return run


def write_summaries(run: Run) -> None:
    """All that follows from its cells, but the report."""
    folder = run.folder
    write_frame(folder / "scaling.csv", scaling_laws(run.results))
    write_frame(folder / "ranking.csv", run.ranks)
    write_frame(folder / "standings.csv", run.standings)
    write_frame(folder / "features.csv", run.features)
    write_findings(run)
