"""From a regressor block to its entrants, and to the environment that they run in."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bench.contracts import InputError
from bench.plan.blocks import Located, identity
from bench.protocol.descriptions import PluginDescription, Requirements
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import HOME, Environment, ModelRecipe, Params, Plugin, Range
from bench.suite.schema import RangeSection, RegressorBlock
from bench.support.digests import digest, digest_bytes

_PYTHON = ".".join(map(str, sys.version_info[:3]))


@dataclass(frozen=True)
class Entrant:
    """A regressor at one point of its grid."""

    label: str
    source: Located[RegressorBlock]
    varied: Params
    recipe: ModelRecipe
    description: PluginDescription | Failure
    identity: str
    """A digest of all that decides its model."""

    @property
    def failure(self) -> Failure | None:
        return self.description if isinstance(self.description, Failure) else None


def environment_of(source: Located[RegressorBlock], found: Requirements) -> Environment:
    """`requires` adds to what the plugin declares. An empty one keeps it in ard-bench's own."""
    block = source.block
    if not (block.python or block.requires or (block.requires is None and needs_its_own(found))):
        if not _allows_this_python(found):
            problem = f"an empty list keeps it in Python {_PYTHON}, and it needs {found.python}"
            raise source.error(problem, "requires")
        return HOME
    if source.plugin.pickled:
        raise source.error("an estimator object can run only in the environment that made it")
    python = block.python or ""
    if "/" in python:
        python = str(source.suite.base / Path(python).expanduser())
    try:
        return own_environment(found, block.requires or (), python)
    except InputError as error:
        raise source.error(str(error), "requires" if block.requires else "use") from None


def needs_its_own(found: Requirements) -> bool:
    return bool(found.declared) or not _allows_this_python(found)


def own_environment(
    found: Requirements, requires: Sequence[str] = (), python: str = ""
) -> Environment:
    if found.uv_settings:
        raise InputError(
            f"its `script` block sets `tool.uv.{found.uv_settings[0]}`, which ard-bench does not "
            "follow; write `name @ URL` in `dependencies`, or give pip or uv the index"
        )
    # Without a declaration, what it imports here is what it needs there.
    requires = tuple(dict.fromkeys((*requires, *(found.declared or found.imported))))
    urls = (urlsplit(Requirement(text).url or "") for text in requires)
    files = (Path(unquote(url.path)) for url in urls if url.scheme == "file")
    archives = tuple(map(_archive_digest, files))
    allowed = found.python if python or not _allows_this_python(found) else ""
    return Environment(requires, python, found.own_packages, archives, requires_python=allowed)


def _allows_this_python(found: Requirements) -> bool:
    return _PYTHON in SpecifierSet(found.python)


def _archive_digest(file: Path) -> str:
    if file.is_dir():
        raise InputError(
            f"{file} is a folder, whose later changes would go unseen; "
            "name a wheel of it, as `uv build --wheel` makes"
        )
    return digest_bytes(file.read_bytes()) if file.exists() else ""  # the installer says it is not


def entrants_of(
    source: Located[RegressorBlock],
    grid: Sequence[tuple[str, Params]],
    environment: Environment,
    description: PluginDescription | Failure,
    tune_metric: Plugin | None = None,
) -> list[Entrant]:
    block, inputs = source.block, source.block.inputs
    if isinstance(description, PluginDescription):
        environment = replace(environment, resolved=description.resolved)
        inputs = inputs or description.inputs
    tune = {
        name: Range(**values.model_dump()) if isinstance(values, RangeSection) else values
        for name, values in block.tune.items()
    }
    shared = ModelRecipe(
        source.plugin,
        tune=tune,
        environment=environment,
        max_rows=block.max_rows,
        trials=block.trials,
        tune_metric=tune_metric,
        inputs=inputs or "array",
        bag=block.bag,
        calibrate=block.calibrate,
    )
    searched = [
        list(block.model_dump()["tune"].items()),
        block.trials,
        tune_metric and identity(tune_metric, None, Path()),
    ]
    entrants = []
    for label, chosen in grid:
        recipe = replace(shared, params={**block.params, **chosen})
        settings = [
            recipe.params,
            searched,
            block.max_rows,
            shared.inputs,
            block.bag,
            block.calibrate,
        ]
        packages = (*environment.resolved, *environment.archives)
        key = digest(identity(source.plugin, settings, source.suite.base), packages)
        entrants.append(Entrant(label, source, chosen, recipe, description, key))
    return entrants


def with_pandas(environment: Environment) -> Environment:
    """For a regressor that takes a DataFrame."""
    if environment == HOME or "pandas" in (Requirement(text).name for text in environment.requires):
        return environment
    return replace(environment, requires=(*environment.requires, "pandas"))
