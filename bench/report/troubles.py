"""What went wrong in a run, and what was done to its data."""

from dataclasses import dataclass

from bench.analysis.buckets import Buckets
from bench.analysis.columns import is_ok
from bench.support.messages import counted
from bench.report import text
from bench.report.overview import Overview, problem_title

_GRAVEST_FIRST = ("crashed", "error", "memory", "timeout", "skipped")
_REASON_COLUMNS = 400


@dataclass(frozen=True)
class Failure:
    """The cells of one regressor that ended in one way."""

    regressor: str
    status: str
    cells: int
    where: str
    reason: str
    logged_cell: int | None

    @property
    def extent(self) -> str:
        return f"{counted(self.cells, 'cell')} on {self.where}"

    @property
    def log(self) -> str:
        return "" if self.logged_cell is None else f"details/logs/{self.logged_cell}.txt"


def failures(overview: Overview, most: int) -> tuple[list[Failure], list[str]]:
    """The gravest, and a note on any that are left out."""
    if set(overview.statuses) <= {"ok"}:
        return [], []
    failed = overview.results[~is_ok(overview.results)]
    kinds = Buckets.by(failed["regressor"], failed["status"], failed["reason"])
    owners = Buckets.by(failed["regressor"], failed["status"]).codes[kinds.first]
    statuses = failed["status"].to_numpy()[kinds.first]
    # Regressors take turns, since one of them may give a new reason for every cell.
    turn = failed.iloc[kinds.first].groupby(owners).cumcount().to_numpy()
    order = sorted(range(kinds.size), key=lambda k: (turn[k], _GRAVEST_FIRST.index(statuses[k])))
    found = []
    for kind in order[:most]:
        cells = failed[kinds.codes == kind]
        first = cells.iloc[0]
        places = dict.fromkeys(zip(cells["dataset"], cells["point"], strict=True))
        where = text.listed([problem_title(*place) for place in places], 2)
        logged = next((cell for cell in cells["cell"][:20] if overview.run.log(cell)), None)
        reason = text.clip(first["reason"], _REASON_COLUMNS)
        found.append(
            Failure(first["regressor"], first["status"], len(cells), where, reason, logged)
        )
    return found, text.left_out(len(found), kinds.size, "kinds of failure", "results.csv")


def unconverged(overview: Overview) -> list[str]:
    results = overview.results
    stopped = is_ok(results) & ~results["converged"].to_numpy(dtype=bool, na_value=True)
    if not stopped.any():
        return []
    counts = results["regressor"][stopped].value_counts()
    totals = results["regressor"][is_ok(results)].value_counts()
    each = [
        f"{text.name(str(r))} in {k:,} of {counted(totals[str(r)], 'fit')}"
        for r, k in counts.items()
    ]
    return [f"Not converged, but scored all the same: {text.listed(each, 6)}."]


def data_notes(overview: Overview, most: int) -> list[str]:
    """Datasets with the same note share a line."""
    info = overview.run.info
    owners: dict[str, list[str]] = {}
    for label, about in info["datasets"].items():
        for note in about["notes"]:
            owners.setdefault(note, []).append(text.name(label))
    several = len(info["datasets"]) > 1
    notes = [
        *info.get("notes", ()),
        *(f"{text.listed(labels, 2)}: " * several + note for note, labels in owners.items()),
    ]
    shown = [text.clip(note, 2 * _REASON_COLUMNS) for note in notes[:most]]
    return shown + text.left_out(most, len(notes), "notes", "run.json")
