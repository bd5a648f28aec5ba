"""What a comparison reads of each run's folder."""

import json
import re
from collections.abc import Collection, Sequence

from bench.analysis.comparison import ComparedRun
from bench.results.folder import RunFolder
from bench.results.info import RunInfo

_SAVED_FRAME = re.compile(r'"[^"]*[0-9a-f]{32}\.parquet"')
"""In a suite's JSON, the file in which a DataFrame was saved, which is named by its digest."""


def compared_runs(runs: Sequence[RunFolder]) -> list[ComparedRun]:
    isolated = {
        label for run in runs for label, about in run.info.regressors.items() if about.environment
    }
    return [_compared(run, isolated) for run in runs]


def _compared(run: RunFolder, isolated: Collection[str]) -> ComparedRun:
    info, content = run.info, run.info.as_json()
    settings = {
        "environment": content["environment"],
        "versions": {name: _versions(info, name) for name in info.regressors if name in isolated},
        "jobs": info.jobs,
        "suite": json.loads(_SAVED_FRAME.sub('"a DataFrame"', json.dumps(content["suite"]))),
    }
    digests = {("code", name): digest for name, digest in info.code.items()}
    digests |= {("data", name): own.content for name, own in info.datasets.items() if own.content}
    return ComparedRun(
        run.folder, run.results, info.metrics, info.jobs, settings, digests, run.test_rows
    )


def _versions(info: RunInfo, label: str) -> dict[str, str]:
    """Of the entrant's own environment, or of ard-bench's where it ran in that."""
    own, home = info.regressors[label].environment, info.environment
    return own.resolved if own else {"python": home.python, **home.libraries}
