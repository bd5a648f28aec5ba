"""What a regressor needs in an environment of its own, read from its source without running it."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from bench.protocol.descriptions import Requirements
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import Plugin
from bench.worker.plugins import libraries, loading
from bench.worker.plugins.fingerprint import OWN_FILE, static_fingerprint

_SCRIPT_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.M)  # PEP 723


def find_requirements(plugin: Plugin) -> Requirements:
    loading.enter_folder(plugin)
    found = static_fingerprint(plugin)
    # One that was installed from a folder is not what an index would give under its name.
    imported = [name for name in found.imported if found.libraries[name].is_from_an_index]
    own = {name.partition(".")[0] for name in found.sources if name != OWN_FILE}
    source = plugin.file
    if plugin.module in found.sources and (spec := libraries.find_spec(plugin.module)):
        source = spec.origin or ""
    return Requirements(
        declared=_declared(Path(source)) if source.endswith(".py") else (),
        imported=tuple(sorted(imported)),
        own_packages=tuple(sorted(own)),
        stamps=found.stamps,
    )


def _declared(source: Path) -> tuple[str, ...]:
    if not (block := _SCRIPT_BLOCK.search(source.read_text("utf-8-sig", "replace"))):
        return ()
    try:
        content = tomllib.loads(re.sub(r"^# ?", "", block[1], flags=re.M))
        return tuple(str(Requirement(text)) for text in content.get("dependencies", ()))
    except (ValueError, TypeError) as error:
        problem = str(error).partition("\n")[0]
        raise PluginError(f"the `script` block of {source} is not valid: {problem}") from None
