"""How often a regressor's 95% intervals held on a table's test rows."""

import numpy as np

from bench.predict.calibration import HeldOut, checked_coverage
from bench.report.view import Problem
from bench.support.messages import counted

_METRIC = "coverage95"


def of_intervals(problem: Problem, regressor: str) -> list[str]:
    if own := problem.standing(_METRIC, regressor):
        return [
            f"Its own 95% intervals held {own.mean:.1%} of unseen rows; `predict` widens them "
            "where they fall short."
        ]

    details = problem.details.get(regressor)
    if details is None or (tested := details.predictions) is None or tested.std is not None:
        return []
    middle, count = np.array(tested.mean), len(tested.y)
    rows = HeldOut(middle, None, np.array(tested.y) - middle, np.zeros(count))
    if problem.about.split not in ("group", "time"):  # then the file's order should not count
        rows = rows[np.random.default_rng(0).permutation(count)]
    if (held := checked_coverage(rows)) is None:
        return []
    return [
        "It has no intervals of its own, so `predict` sets them from its errors on held-out rows. "
        f"Such 95% intervals held {held:.1%} of {counted(count, 'test row')}."
    ]
