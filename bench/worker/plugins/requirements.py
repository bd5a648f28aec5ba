"""What a regressor needs in an environment of its own, read from its source without running it."""

import re
from dataclasses import replace
from pathlib import Path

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
    if not text:
        return Requirements()
    from bench.worker.plugins.script_block import declared_in  # few need its pydantic

    return declared_in(text, source)
