"""Entry points and import paths -> plugins. Nothing is imported here."""

from collections import defaultdict
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from bench.contracts import InputError
from bench.protocol.recipes import Kind, Plugin
from bench.support.messages import unknown

KINDS: tuple[Kind, ...] = ("regressor", "dataset", "metric")


class Registry:
    """The plugins that are installed now."""

    def __init__(self) -> None:
        installed = entry_points()
        self._entries: dict[Kind, dict[str, list[EntryPoint]]] = {}
        for kind in KINDS:
            self._entries[kind] = defaultdict(list)
            for entry in installed.select(group=f"bench.{kind}s"):
                self._entries[kind][entry.name].append(entry)
        self._providers: dict[object, str] = {}

    def names(self, kind: Kind) -> list[str]:
        return sorted(self._entries[kind])

    def find(self, kind: Kind, use: str, base: Path = Path()) -> Plugin:
        """Resolve a name, `package.module:Name` or `./file.py:Name`, the last from `base`."""
        if use in self._entries[kind]:
            return self._registered(kind, use)
        location, colon, attribute = use.rpartition(":")
        if not (colon and location and attribute):
            if use.endswith(".py"):
                raise InputError(f"name the {kind} in that file too, as in '{use}:Name'")
            if "." in use.strip("."):
                raise InputError(f"an import path has a colon: {':'.join(use.rsplit('.', 1))!r}")
            raise InputError(unknown(kind, use, self._entries[kind]))
        if not location.endswith(".py"):
            return Plugin(kind, attribute, attribute, module=location)
        file = (base / Path(location).expanduser()).resolve()
        if not file.is_file():
            raise InputError(f"there is no file {file}")
        return Plugin(kind, attribute, attribute, file=str(file))

    def _registered(self, kind: Kind, name: str) -> Plugin:
        entry, *rivals = self._entries[kind][name]
        if rivals:
            claims = " and ".join(f"{self._provider(e)} ({e.value})" for e in (entry, *rivals))
            raise InputError(
                f"the {kind} name {name!r} is registered by {claims}; "
                "uninstall one, or use its import path"
            )
        module, _, attribute = entry.value.partition("[")[0].partition(":")
        return Plugin(kind, name, attribute.strip(), module.strip(), provider=self._provider(entry))

    def _provider(self, entry: EntryPoint) -> str:
        # Remembered, because each look at a distribution's name parses all its metadata.
        if entry.dist not in self._providers:
            self._providers[entry.dist] = entry.dist.name if entry.dist else ""
        return self._providers[entry.dist]
