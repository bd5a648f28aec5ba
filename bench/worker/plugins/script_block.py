"""The requirements in a file's `script` block (PEP 723)."""

import re
import tomllib
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from pydantic import BaseModel, Field, ValidationError

from bench.protocol.descriptions import Requirements
from bench.protocol.outcomes import PluginError


class _ScriptBlock(BaseModel):
    dependencies: list[str] = []
    requires_python: str = Field("", alias="requires-python")
    tool: dict[str, dict[str, Any]] = {}


def declared_in(text: str, source: Path) -> Requirements:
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
