"""A plan, as run.json describes it."""

from collections import defaultdict
from pathlib import Path

from bench.plan.cells import Plan
from bench.plan.datasets import Dataset
from bench.plan.entrants import Entrant
from bench.protocol.descriptions import GeneratorDescription, HomeDescription, TableDescription
from bench.protocol.recipes import HOME, Plugin
from bench.results.info import DatasetInfo, EnvironmentInfo, HomeInfo, RegressorInfo
from bench.support import machine


def home_info(plan: Plan, home: HomeDescription) -> HomeInfo:
    """With the libraries of all the plugins that ran there."""
    away = {e.recipe.plugin for e in plan.entrants if e.recipe.environment != HOME}
    codes = [home.measuring_code, *(p.code for p in _plugins(plan) if p.code and p not in away)]
    libraries = dict(sorted(pair for code in codes for pair in code.libraries))
    return HomeInfo(
        python=libraries.pop("python"),
        platform=home.platform,
        blas=[dict(pool) for pool in home.blas],
        cpu=machine.cpu(),
        cores=machine.cores(),
        libraries=libraries,
    )


def code_digests(plan: Plan) -> dict[str, str]:
    digests = defaultdict(set)
    for plugin in _plugins(plan):
        if plugin.code:
            digests[plugin.name].add(plugin.code.digest)  # classes in two files may have one name
    spelt = {name: " ".join(sorted(own)) for name, own in digests.items()}
    return {"ard-bench": plan.measuring_code.digest, **spelt}


def dataset_info(dataset: Dataset) -> DatasetInfo:
    block, params = dataset.source.index, dict(dataset.params)
    match dataset.description:
        case TableDescription() as table:
            kind = dataset.recipe.split.kind
            return DatasetInfo(
                kind="table",
                target=table.target,
                warnings=list(table.warnings),
                notes=dataset.notes,
                split_reason=dataset.split_reason,
                split="group" if table.has_groups and kind == "kfold" else kind,
                design=table.design,
                content=Path(table.file).stem,
                block=block,
                params=params,
            )
        case GeneratorDescription(is_linear=is_linear):
            return DatasetInfo(
                kind="generator", target="y", is_linear=is_linear, block=block, params=params
            )
    return DatasetInfo(block=block, params=params)


def regressor_info(entrant: Entrant) -> RegressorInfo:
    recipe, own = entrant.recipe, None
    if (environment := recipe.environment) != HOME:
        requires, resolved = list(environment.requires), dict(environment.resolved)
        own = EnvironmentInfo(requires=requires, resolved=resolved)
    return RegressorInfo(block=entrant.source.index, params=dict(recipe.params), environment=own)


def _plugins(plan: Plan) -> list[Plugin]:
    return [
        *(metric.plugin for metric in plan.metrics),
        *(entrant.recipe.plugin for entrant in plan.entrants),
        *(dataset.recipe.plugin for dataset in plan.datasets),
    ]
