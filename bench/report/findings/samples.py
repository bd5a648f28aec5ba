"""Where a regressor was fitted, or a table was scored, on only some of a split's rows."""

from bench.report import text
from bench.report.view import View


def samples_taken(view: View) -> list[tuple[str, str]]:
    """Sentences, each with its dataset's label."""
    info, said = view.info, []
    for label, cells in view.run.results.groupby("dataset", sort=False):
        tested = info.suite.datasets[info.datasets[str(label)].block].max_test_rows
        if tested and cells["n_test"].eq(tested).any():
            sentence = f"Scored each repeat on a random {tested:,} of its test rows."
            said.append((sentence, str(label)))
        by_limit: dict[int, list[str]] = {}
        for regressor, own in cells.groupby("regressor", sort=False):
            limit = info.suite.regressors[info.regressors[str(regressor)].block].max_rows
            if limit and own["n"].gt(limit).any():
                by_limit.setdefault(limit, []).append(str(regressor))
        said += [
            (f"Fitted {text.names(some)} to a random {limit:,} of the training rows.", str(label))
            for limit, some in by_limit.items()
        ]
    return said
