"""The report's own files in a run's folder, told from the user's by a list that it keeps."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from bench.contracts import InputError
from bench.support.files import write_bytes

PAGE = "report.html"
_LIST = "details/report-files.json"
_OWN_NAME = re.compile(r"report\.html|tables\.(md|tex)|figures/[\w-]+\.(svg|pdf|png)")


def file_stem(name: str, taken: Collection[str]) -> str:
    """Letters, digits and hyphens only, and unlike the others even where case is ignored."""
    stem = re.sub(r"\W+", "-", name.casefold())[:56].strip("-") or "figure"
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (stem, *numbered) if each not in taken)


def written_before(folder: Path) -> set[str]:
    try:
        names = {
            name for name in json.loads((folder / _LIST).read_bytes()) if _OWN_NAME.fullmatch(name)
        }
    except (FileNotFoundError, ValueError, TypeError):
        names = set()
    if PAGE not in names and (folder / PAGE).exists():
        raise InputError(f"{folder / PAGE}: ard-bench did not write this file; move it away first")
    return names


def replace_files(folder: Path, files: Mapping[str, bytes], before: set[str]) -> None:
    """Write `files` wherever no file of the user's is in the way, and remove stale ones."""
    names = [name for name in files if name in before or not (folder / name).exists()]
    # Listed first, so that an interrupted build still knows what it left behind.
    write_bytes(folder / _LIST, json.dumps(sorted({*names, *before})).encode())
    for name in names:
        write_bytes(folder / name, files[name])
    for name in before - set(names):
        (folder / name).unlink(missing_ok=True)
    write_bytes(folder / _LIST, json.dumps(sorted(names)).encode())
