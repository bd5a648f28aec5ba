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
from bench.protocol.recipes import HOME, Environment, ModelRecipe, Params
from bench.suite.schema import RegressorBlock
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
) -> list[Entrant]:
    if isinstance(description, PluginDescription):
        environment = replace(environment, resolved=description.resolved)
    entrants, tune, max_rows = [], source.block.tune, source.block.max_rows
    for label, chosen in grid:
        params = {**source.block.params, **chosen}
        recipe = ModelRecipe(source.plugin, params, tune, environment, max_rows)
        settings = [params, list(tune.items()), max_rows]
        packages = (*environment.resolved, *environment.archives)
        key = digest(identity(source.plugin, settings, source.suite.base), packages)
        entrants.append(Entrant(label, source, chosen, recipe, description, key))
    return entrants
