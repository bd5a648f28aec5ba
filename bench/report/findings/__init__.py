"""A run's findings in a few plain sentences, which end the summary and open the page."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from bench.support.messages import counted
from bench.report.findings.columns import columns_that_matter
from bench.report.findings.costs import growth_of_cost
from bench.report.findings.winners import across_datasets, tally, unranked, winners
from bench.report.overview import MOST_DRAWN, Overview
from bench.report.verdicts import verdicts

_JUDGED_DATASETS = 3


def findings(overview: Overview) -> list[str]:
    sentences = list(_completeness(overview))
    if not overview.statuses["ok"]:
        return sentences
    main = overview.main_metric
    if main is None:
        sentences += unranked(overview)
    else:
        sentences += winners(overview, main)
        sentences += across_datasets(overview, main)
    recovery = overview.first_ranked("truth")
    if recovery and recovery != main and len(overview.regressors) > 1:
        sentences.append(tally(overview, recovery))
    judged = [problem for problem in overview.problems(MOST_DRAWN) if problem.decoys]
    for problem in judged[:_JUDGED_DATASETS]:
        if found := verdicts(problem):
            sentences += columns_that_matter(problem, found)
    return [*sentences, *growth_of_cost(overview)]


def _completeness(overview: Overview) -> Iterator[str]:
    info, statuses, total = overview.run.info, overview.statuses, len(overview.results)
    if not info["finished"]:
        planned = counted(info["cells"], "cell")
        yield f"This run is unfinished: {total:,} of {planned} ended. Its command resumes it."
    if others := [f"{count:,} {status}" for status, count in statuses.items() if status != "ok"]:
        lost = total - statuses["ok"]
        yield f"{lost:,} of {counted(total, 'cell')} gave no result ({', '.join(others)})."
    if not statuses["ok"]:
        yield "No cell ended ok, so there is nothing to compare."


def next_command(overview: Overview) -> list[str]:
    """The words of the `predict` command, for a run on tables that has a winner."""
    run = overview.run
    labels = [label for label, about in run.info["datasets"].items() if about["kind"] == "table"]
    has_winner = overview.main_metric is not None and overview.main_metric == run.deciding_metric
    if len(labels) < len(run.info["datasets"]) or not has_winner:
        return []
    words = ["python", "-m", "bench", "predict", shlex.quote(nearby(run.folder)), "NEW_TABLE"]
    return words + ["--dataset", "LABEL"] * (len(labels) > 1)


def nearby(path: Path) -> str:
    """Relative to the working folder, if it lies within."""
    here = Path.cwd()
    if not path.is_relative_to(here):
        return str(path)
    relative = str(path.relative_to(here))
    return f"./{relative}" if relative.startswith("-") else relative
