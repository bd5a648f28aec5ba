"""Finding a file again after it has been moved together with a run's folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Move:
    """What lay in the folder `old` now lies in `new`."""

    old: Path
    new: Path

    def of(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path


def possible_moves(file: Path, folder: Path) -> Iterator[Move]:
    """Those after which `file` exists, in `folder` or one around it. The nearest come first."""
    found = {file}
    for new in (folder, *folder.parents):
        for old in reversed(file.parents):
            move = Move(old, new)
            if move.of(file) not in found and move.of(file).is_file():
                found.add(move.of(file))
                yield move
