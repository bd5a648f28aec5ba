"""What went wrong in a run, what limits its findings, and what was done to its data."""

from dataclasses import dataclass

from bench.analysis.columns import PROBLEM, is_ok
from bench.report import text
from bench.report.findings.samples import samples_taken
from bench.report.findings.target_scales import scales_used
from bench.report.text import name, names
from bench.report.view import View
from bench.report.view.problem import problem_title
from bench.support.messages import counted

_GRAVEST_FIRST = {"crashed": 0, "error": 1, "memory": 2, "timeout": 3, "skipped": 4}
_FAILURES_IN_FINDINGS, _NOTES_OF_ONE, _NOTES_OF_SEVERAL = 4, 12, 2
_WARNINGS = 3
_REASON_COLUMNS, _NOTE_COLUMNS = 300, 800


@dataclass(frozen=True)
class KindOfFailure:
    """The cells of one regressor that ended in one way."""

    sentence: str
    logged_cell: int | None


def unfinished(view: View) -> list[str]:
    if view.info.finished:
        return []
    ended, planned = len(view.run.results), counted(view.info.cells, "cell")
    return [f"This run is unfinished: {ended:,} of {planned} ended. Its command resumes it."]


def warnings(view: View) -> list[str]:
    datasets = view.info.datasets
    said = [
        text.clip(f"{name(label)}: {warning}" if len(datasets) > 1 else warning, _NOTE_COLUMNS)
        for label, about in datasets.items()
        for warning in about.warnings
    ]
    return said[:_WARNINGS] + text.left_out(_WARNINGS, len(said), "warnings", "run.json")


def failures(view: View) -> list[str]:
    kinds, more = kinds_of_failure(view, _FAILURES_IN_FINDINGS)
    return [kind.sentence for kind in kinds] + more


def kinds_of_failure(view: View, most: int) -> tuple[list[KindOfFailure], list[str]]:
    """The gravest, and a sentence on any that are left out."""
    results = view.run.results
    failed = results[~is_ok(results)]
    if failed.empty:
        return [], []
    key = ["regressor", "status", "reason"]
    kinds = failed.drop_duplicates(key)
    # Regressors take turns, since one of them may give a new reason for every cell.
    kinds = kinds.assign(
        turn=kinds.groupby(key[:2]).cumcount(), gravity=kinds["status"].map(_GRAVEST_FIRST)
    )
    found = []
    for regressor, status, reason in kinds.sort_values(["turn", "gravity"])[key].to_numpy()[:most]:
        cells = failed[(failed[key] == [regressor, status, reason]).all(axis=1)]
        places = cells[PROBLEM].drop_duplicates().to_numpy()
        logged = next((cell for cell in cells["cell"][:20] if view.run.log(cell)), None)
        sentence = (
            f"{name(regressor)} has no result in {counted(len(cells), 'cell')} on "
            f"{text.listed((problem_title(*place) for place in places), 2)}: "
            f"{status}: {text.clip(reason, _REASON_COLUMNS)}"
        )
        if logged is not None:
            sentence += f" (log: details/logs/{logged}.txt)"
        found.append(KindOfFailure(sentence, logged))
    return found, text.left_out(len(found), len(kinds), "kinds of failure", "results.csv")


def cautions(view: View) -> list[str]:
    sentences = _unconverged(view)
    contested = [problem for problem in view.compared if len(problem.entered) > 1]
    if view.main_metric and contested and all(problem.repeats == 1 for problem in contested):
        sentences.append("A single repeat cannot show a lead, unless it is tenfold.")
    if published := list(dict.fromkeys(r for p in view.compared for r in sorted(p.published))):
        sentences.append(
            f"The scores of {names(published)} are as others published them. They are not paired "
            "with the rest, and beside them every score is a plain mean over the splits."
        )
    return sentences + text.left_out(
        len(view.problems), view.dataset_count, "datasets", "standings.csv"
    )


def _unconverged(view: View) -> list[str]:
    results = view.run.results
    finished = results[is_ok(results)]
    converged = finished["converged"].to_numpy(dtype=bool, na_value=True)
    totals = finished["regressor"].value_counts()
    each = [
        f"{name(str(regressor))} in {count:,} of {counted(totals[str(regressor)], 'fit')}"
        for regressor, count in finished["regressor"][~converged].value_counts().items()
    ]
    return [f"Not converged, but scored all the same: {text.listed(each, 6)}."] if each else []


def on_the_data(view: View, most: int | None = None) -> list[str]:
    """Splits, scales, samples, then the notes. Datasets with the same sentence share it."""
    datasets = view.info.datasets
    said = [(about.split_reason, label) for label, about in datasets.items() if about.split_reason]
    said += scales_used(view) + samples_taken(view)
    said += [(note, label) for label, about in datasets.items() for note in about.notes]
    owners: dict[str, list[str]] = {}
    for sentence, label in dict.fromkeys(said):
        owners.setdefault(sentence, []).append(label)
    notes = [
        f"{names(labels, 2)}: {sentence}" if len(datasets) > 1 else sentence
        for sentence, labels in owners.items()
    ]
    notes = [*notes[:1], *view.info.notes, *notes[1:]]  # the split is the last to be cut
    if most is None:
        most = len(view.info.notes) + (_NOTES_OF_SEVERAL if len(datasets) > 3 else _NOTES_OF_ONE)
    shown = [text.clip(note, _NOTE_COLUMNS) for note in notes[:most]]
    return shown + text.left_out(most, len(notes), "notes", "run.json")
