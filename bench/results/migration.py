"""Filling in what the run.json of an earlier release does not say."""

from typing import Any

from bench.plan.blocks import labelled_grid
from bench.suite.schema import Block, Settings


def with_later_keys(info: dict[str, Any]) -> dict[str, Any]:
    """That `rmse` is a root; each label's block and parameters, found again from the suite."""
    if "rmse" in info["metrics"]:
        info["metrics"]["rmse"].setdefault(
            "root", info["metrics"]["rmse"]["needs"] == ["y", "mean"]
        )
    if "regressors" in info:
        return info
    suite = Settings.model_validate(info["suite"])
    origins = _origins(list(suite.datasets))
    datasets = {label: about | origins[label] for label, about in info["datasets"].items()}
    return info | {"datasets": datasets, "regressors": _origins(list(suite.regressors))}


def _origins(blocks: list[Block]) -> dict[str, dict[str, Any]]:
    return {
        label: {"block": index, "params": {**block.params, **chosen}}
        for index, block in enumerate(blocks)
        for label, chosen in labelled_grid(block.label or block.use.rpartition(":")[2], block)
    }
