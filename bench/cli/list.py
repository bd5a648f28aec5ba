"""`list`: what is installed, or what one plugin takes."""

import textwrap
import tomllib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from bench.contracts import InputError
from bench.protocol.descriptions import MetricDescription, PluginDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import Kind, Plugin
from bench.suite.registry import KINDS, Registry
from bench.suite.shipped import shipped_suites
from bench.support.messages import unknown


def main(arguments: Namespace) -> int:
    registry, name = Registry(), arguments.name
    if name is None:
        print("\n".join(_overview(registry)))
        return 0
    kinds: list[Kind] = [kind for kind in KINDS if name in registry.names(kind)]
    if not kinds and name in shipped_suites():
        print(shipped_suites()[name].read_text("utf-8"), end="")
        return 0
    if not kinds and ":" not in name:
        names = [*shipped_suites(), *(name for kind in KINDS for name in registry.names(kind))]
        raise InputError(unknown("plugin or suite", name, names))
    return max(_show(registry.find(kind, name)) for kind in kinds or KINDS[:1])


def _overview(registry: Registry) -> Iterator[str]:
    for kind in KINDS:
        yield f"{kind.capitalize()}s"
        provided = defaultdict(list)
        for name in registry.names(kind):
            try:
                provided[registry.find(kind, name).provider].append(name)
            except InputError as clash:
                yield _wrap(f"error: {clash}")
        for provider, names in provided.items():
            yield _wrap(f"{', '.join(names)}  (from {provider})")
    yield "Suites"
    for name, path in shipped_suites().items():
        yield _wrap(f"{name}: {tomllib.loads(path.read_text('utf-8'))['description']}")
    yield "\n`python -m bench list NAME` shows a plugin's parameters, or a suite."


def _show(plugin: Plugin) -> int:
    from bench.authoring.inspecting import inspecting  # NumPy is slow to import for a mere list

    with inspecting(plugin) as inspection:
        description = inspection.description
    print(f"{plugin.name}: a {plugin.kind}, {plugin.file or plugin.module}:{plugin.attribute}\n")
    if isinstance(description, Failure):
        print(f"{description.log}{description.status}: {description.reason}")
        return int(description.status != "skipped")
    # A numpydoc docstring goes on for pages after its parameters.
    print(description.doc.partition("\nAttributes\n---")[0].strip(), end="\n\n")
    if isinstance(description, MetricDescription):
        print(f"Needs {', '.join(description.info['needs'])}. Best: {description.info['best']}.")
    else:
        print("\n".join(_parameter_lines(plugin, description)))
    return 0


def _parameter_lines(plugin: Plugin, description: PluginDescription) -> Iterator[str]:
    yield "Parameters"
    for name, parameter in description.parameters.items():
        if name != "rng":
            kind, default = parameter.type, parameter.default
            yield _wrap(name + (kind and f": {kind}") + (default and f" = {default}"))
    if plugin.kind == "dataset":
        yield "  Every dataset takes n and n_test: its training rows and its test rows."
    elif not description.parameters:
        yield "  none"


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, 80, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )
