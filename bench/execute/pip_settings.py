"""Where pip is set to look for packages. uv does not read this, and pip may not be installed."""

import configparser
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class PipSettings:
    """Each place is a URL."""

    index: str
    """Empty if it is left at the default."""
    extra_indexes: list[str]
    find_links: list[str]
    replaces_the_default: bool
    access: Mapping[str, str]
    """How to reach them, as variables that uv reads."""


def read_pip_settings() -> PipSettings:
    options = _options()
    no_index = options.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on")
    index = "" if no_index else options.get("index-url", "")
    extra_indexes = "" if no_index else options.get("extra-index-url", "")
    access = {
        "SSL_CERT_FILE": _expanded(options.get("cert", "")),
        "SSL_CLIENT_CERT": _expanded(options.get("client-cert", "")),
        "UV_INSECURE_HOST": " ".join(options.get("trusted-host", "").split()),
        "ALL_PROXY": options.get("proxy", ""),
    }
    return PipSettings(
        index=index and _as_url(index),
        extra_indexes=[*map(_as_url, extra_indexes.split())],
        find_links=[*map(_as_url, options.get("find-links", "").split())],
        replaces_the_default=no_index or bool(index),
        access={name: value for name, value in access.items() if value},
    )


def _options() -> dict[str, str]:
    """Those of `pip install`. The later of two files, sections or variables wins."""
    parser = configparser.RawConfigParser()
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _files():
        parser.clear()
        try:
            parser.read(file)
        except (configparser.Error, UnicodeError):  # its message may quote a password
            raise ValueError(f"{file} is not valid, as `pip config list` will show") from None
        for name in sections.keys() & parser.sections():
            sections[name] |= {_option(key): value for key, value in parser.items(name)}
    variables = {_option(k[4:]): v for k, v in os.environ.items() if k.startswith("PIP_")}
    layers = (*sections.values(), variables)
    return {key: value for layer in layers for key, value in layer.items() if value}


def _files() -> list[Path]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    system = [*platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep), "/etc"]
    own = platformdirs.user_config_path("pip")
    if sys.platform == "darwin" and not own.is_dir():
        own = Path.home() / ".config" / "pip"
    user = [] if Path(named).is_file() else [Path.home() / ".pip", own]
    folders = [*map(Path, system), *user, Path(sys.prefix)]
    return [*(folder / "pip.conf" for folder in folders), Path(named)]


def _option(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")


def _as_url(place: str) -> str:
    is_url = "://" in place or place.startswith("file:")
    return place if is_url else Path(_expanded(place)).as_uri()


def _expanded(path: str) -> str:
    return path and str(Path(path).expanduser().absolute())
