"""The columns of a run's CSV files, and how their text is kept from a spreadsheet's formulas."""

# Each column's type: pandas's own, "text", or "number" for a whole one that may be missing.
# Metrics and varied parameters go before `dataset_block`.
RESULT_COLUMNS = {
    "cell": "int64",
    "dataset": "text",
    "point": "text",
    "regressor": "text",
    "repeat": "int64",
    "n": "number",
    "n_test": "number",
    "m": "number",
    "decoys": "int64",
    "threads": "int64",
    "host": "text",
    "hardware": "text",
    "status": "text",
    "reason": "text",
    "cached": "bool",
    "fit_seconds": "float64",
    "predict_seconds": "float64",
    "peak_mb": "float64",
    "fit_waited": "float64",
    "predict_waited": "float64",
    "timed": "bool",
    "noisy": "bool",
    "n_iter": "float64",
    "converged": "boolean",
    "tuned": "text",
    "dataset_block": "text",
    "regressor_block": "text",
    "family": "text",
    "sweep": "text",
    "overlap": "float64",
    "explained": "float64",
    "squared_error": "float64",
    "baseline_error": "float64",
    "latest_error": "float64",
    "training_mean": "float64",
    "test_mean": "float64",
    "test_variance": "float64",
    "target_scale": "text",
    "rows_digest": "text",
    "measurement": "text",
    "published": "bool",
    "merged_from": "text",
    "unscored": "text",
}
PREDICTION_COLUMNS = ("cell", "row", "cluster", "y", "mean", "std", "low", "high", "z")
"""Of predictions.parquet. Each row's value of the metrics that give one follows."""
LATER_COLUMNS = {
    *("training_mean", "test_mean", "test_variance"),
    *("rows_digest", "published", "merged_from", "unscored"),
    *("squared_error", "baseline_error", "latest_error", "target_scale"),
    *("gain", "gain_variance", "gain_claimed"),
    *("group_gain", "group_gain_variance", "group_gain_claimed"),
}
"""Those that folders of earlier releases lack. They are read as empty."""
CELL_COLUMNS = ("cell", "dataset", "point", "regressor", "repeat", "n", "m")
RELEVANCE_COLUMNS = {
    **{name: RESULT_COLUMNS[name] for name in CELL_COLUMNS},
    "feature": "text",
    "decoy": "bool",
    "native": "float64",
    "effect": "float64",
    "truth": "float64",
    "selected": "boolean",
    "gain": "float64",
    "gain_variance": "float64",
    "gain_claimed": "float64",
    "group": "text",
    "group_effect": "float64",
    "group_gain": "float64",
    "group_gain_variance": "float64",
    "group_gain_claimed": "float64",
    "levels": "float64",
}


def shield(text: str) -> str:
    """Keep a spreadsheet from taking text for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "'", "\t", "\r")) else text


def unshield(text: str) -> str:
    return text.removeprefix("'")


def floor_column(metric: str) -> str:
    """Where results.csv has the true distribution's score."""
    return f"{metric}_floor"


def se_column(metric: str) -> str:
    """Where results.csv has a published score's standard error."""
    return f"{metric}_se"
