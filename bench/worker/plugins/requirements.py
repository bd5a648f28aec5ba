"""What a regressor needs in an environment of its own, read from its source without running it."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from pydantic import BaseModel, Field, ValidationError

from bench.protocol.descriptions import Requirements
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Plugin
from bench.worker.plugins import libraries, loading
from bench.worker.plugins.fingerprint import OWN_FILE, static_fingerprint

_SCRIPT_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.M)  # PEP 723


class _ScriptBlock(BaseModel):
    dependencies: list[str] = []
    requires_python: str = Field("", alias="requires-python")
    tool: dict[str, dict[str, Any]] = {}


def find_requirements(plugin: Plugin) -> Requirements:
    loading.enter_folder(plugin)
    found = static_fingerprint(plugin)
    # One that was installed from a folder is not what an index would give under its name.
    imported = [name for name in found.imported if found.libraries[name].is_from_an_index]
    own = {name.partition(".")[0] for name in found.sources if name != OWN_FILE}
    source = plugin.file
    if plugin.module in found.sources and (spec := libraries.find_spec(plugin.module)):
        source = spec.origin or ""
    return replace(
        _declared(Path(source)) if source.endswith(".py") else Requirements(),
        imported=tuple(sorted(imported)),
        own_packages=tuple(sorted(own)),
        stamps=found.stamps,
    )


def _declared(source: Path) -> Requirements:
    text, *more = _SCRIPT_BLOCK.findall(source.read_text("utf-8-sig", "replace")) or [""]
    if more:
        raise PluginError(f"{source} has more than one `script` block")
    try:
        block = _ScriptBlock.model_validate(tomllib.loads(re.sub(r"^# ?", "", text, flags=re.M)))
        return Requirements(
            declared=tuple(str(Requirement(each)) for each in block.dependencies),
            python=str(SpecifierSet(block.requires_python)),
            uv_settings=tuple(block.tool.get("uv", ())),
        )
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"`{first['loc'][0]}`: {first['msg'].lower()}, not {first['input']!r}"
    except ValueError as error:
        problem = str(error).partition("\n")[0]
    raise PluginError(f"the `script` block of {source} is not valid: {problem}")
