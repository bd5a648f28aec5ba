"""A run's summary, for the terminal."""

from bench.analysis.intervals import summarize
from bench.results import Run


def print_summary(run: Run) -> None:
    means = summarize(run.results, [*run.info["metrics"], "fit_seconds"])
    shown = ["dataset", "regressor", "quantity", "mean", "low", "high"]
    print(means[shown].to_string(index=False, max_rows=60, max_colwidth=18))
    failed = run.results[run.results["status"] != "ok"]
    for cell in failed.drop_duplicates(["regressor", "reason"]).head(10).itertuples():
        print(f"{cell.regressor}: {cell.status}: {cell.reason}")
    print(f"Saved in {run.folder}")
