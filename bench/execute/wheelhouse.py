"""The packages in pip's `find-links` and in its extra indexes on disk, which anyone can list.

Such a place often holds private packages beside a few copies of public ones. The former must come
from nowhere else, and the latter must not hide their other releases, so it is split by name.
"""

import base64
import html
import importlib.metadata
import re
import ssl
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import Request, urlopen

from packaging.requirements import Requirement
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from bench.support.files import write_text
from bench.worker.plugins.fingerprint import Fingerprint
from bench.worker.plugins.libraries import canonical

_PAGE_SECONDS = 30


class Wheelhouse:
    def __init__(self, indexes: Sequence[str], find_links: Sequence[str], cert: str | None) -> None:
        self._cert = cert
        self._files: dict[str, dict[str, Version]] = defaultdict(dict)
        """By a package's name, and then by URL."""
        self._unread: list[str] = []
        for place in (*indexes, *find_links):
            try:
                self._add(self._in_index(place) if place in indexes else self._links(place))
            except (OSError, HTTPException) as error:
                self._unread.append(f"{_without_login(place)} ({error})")

    @property
    def names(self) -> set[str]:
        return set(self._files)

    def private(self, wanted: Sequence[Requirement]) -> set[str]:
        """The names that no index may be asked for, when these are to be installed."""
        ours = Fingerprint()
        ours.add_library("ard-bench")
        public = ours.libraries.keys() - {"ard-bench"}
        everything = importlib.metadata.distributions()
        installed = {canonical(each.name or "") for each in everything} - public
        by_name = [(canonical(each.name), each) for each in wanted if not each.url]
        if self._unread and (doubtful := installed & {name for name, _ in by_name}):
            raise ValueError(
                f"{min(doubtful)} may have come from {self._unread[0]}, which pip's settings name"
            )
        # These neither came from here, nor can.
        elsewhere = {name for name, each in by_name if not self._has(name, each)} - installed
        held = self.names - public - elsewhere
        # What a private package needs may be private too.
        if any(each.url or canonical(each.name) in held for each in wanted):
            return held
        return held & installed

    def write_index(self, names: Iterable[str], folder: Path) -> str:
        """An index of only these, as in PEP 503. Returns its URL."""
        folder.mkdir(exist_ok=True)
        for name in names:
            links = (f'<a href="{html.escape(u)}">{_file_name(u)}</a>\n' for u in self._files[name])
            write_text(folder / name / "index.html", "".join(links))
        return folder.as_uri()

    def _has(self, name: str, wanted: Requirement) -> bool:
        releases = self._files.get(name, {}).values()
        return any(wanted.specifier.contains(each, prereleases=True) for each in releases)

    def _add(self, urls: Iterable[str]) -> None:
        for url in urls:
            parse = (
                parse_wheel_filename if _file_name(url).endswith(".whl") else parse_sdist_filename
            )
            with suppress(ValueError):  # it is no package
                name, version, *_ = parse(_file_name(url))
                self._files[name][url] = version

    def _in_index(self, url: str) -> Iterator[str]:
        for project in _path(url).iterdir():
            if (page := project / "index.html").is_file():
                yield from self._links(page.as_uri())

    def _links(self, url: str) -> list[str]:
        if not url.startswith("file:"):
            url, page = self._fetch(url)
        elif _path(url).is_dir():
            return [file.as_uri() for file in _path(url).iterdir()]
        elif url.endswith((".html", ".htm")):
            page = _path(url).read_bytes()
        else:
            return [url]
        links = re.findall(r"""href=["']?([^"'\s>]+)""", page.decode(errors="replace"), re.I)
        return [urljoin(url, html.unescape(link)) for link in links]

    def _fetch(self, url: str) -> tuple[str, bytes]:
        """The page's address after any redirection, and its content."""
        request = Request(_without_login(url))
        if login := urlsplit(url).netloc.rpartition("@")[0]:
            token = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode())
            request.add_unredirected_header("Authorization", f"Basic {token.decode()}")
        context = ssl.create_default_context(cafile=self._cert)
        with urlopen(request, timeout=_PAGE_SECONDS, context=context) as reply:
            moved = urlsplit(reply.url)
            if moved.netloc == request.host:
                moved = moved._replace(netloc=urlsplit(url).netloc)
            return moved.geturl(), reply.read()


def _path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _file_name(url: str) -> str:
    return _path(url).name


def _without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url, count=1)
