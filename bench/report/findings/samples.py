"""Where a regressor was fitted, or a table was scored, on only some of a split's rows."""

from bench.report import text
from bench.report.view import View


def samples_taken(view: View) -> list[tuple[str, str]]:
    """Sentences, each with its dataset's label."""
    info, cells = view.info, view.run.results
    tested = {
        label: info.suite.datasets[d.block].max_test_rows for label, d in info.datasets.items()
    }
    limits = {
        label: info.suite.regressors[r.block].max_rows for label, r in info.regressors.items()
    }
    thinned = cells["dataset"][cells["n_test"] == cells["dataset"].map(tested).astype(float)]
    said = [
        (f"Scored each repeat on a random {tested[label]:,} of its test rows.", label)
        for label in thinned.unique()
    ]
    sampled = cells[cells["n"] > cells["regressor"].map(limits).astype(float)]
    alike: dict[tuple[str, int | None], list[str]] = {}
    for label, regressor in sampled[["dataset", "regressor"]].drop_duplicates().to_numpy():
        alike.setdefault((label, limits[regressor]), []).append(regressor)
    return said + [
        (f"Fitted {text.names(some)} to a random {limit:,} of the training rows.", label)
        for (label, limit), some in alike.items()
    ]
