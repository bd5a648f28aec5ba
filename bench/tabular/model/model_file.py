"""A model file: a zip archive of plain data. `docs/predicting.md` gives its layout.

What a release has written must open in every later one; `tests/predict/saved/` holds examples.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from bench.contracts import Array, InputError, free_memory_mb
from bench.data.encoding import Category
from bench.support.digests import digest
from bench.tabular.model.card import Card
from bench.tabular.model.widening import Widening

FORMAT = 2
_KIND = "ard-bench model"
_CARD, _CHECK, _REGRESSOR = "model.json", "check.json", "regressor.skops"
_ERRORS, _SHIFTS = "errors.npy", "shifts.npy"
_ANY_FILE_BYTES, _MOST_GROWTH = 32_000_000, 100
"""A file may unpack to so many bytes or, if that is more, to so many times its own size."""
_UNSEALED = ("label", "params", "threads", "training_rows", "measured", "versions")
"""What model.json may be told otherwise without changing any prediction."""
_COPIES = 4
"""Of the regressor while it is loaded: here, on its way, in the worker, and as arrays."""
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
    MemoryError,
)


@dataclass(frozen=True, kw_only=True)
class KnownAnswers:
    """Made-up rows, and what was said of them when the model was saved."""

    X: Sequence[Sequence[float]]
    middle: Sequence[float]
    deviation: Sequence[float] | None
    """As the regressor saw them, and its own answers."""
    rows: Sequence[Sequence[float | None]] = ()
    intervals: Sequence[tuple[float, float, float]] = ()
    """From format 2 on: before they were encoded, and each one's prediction, low and high."""
    seal: str = ""
    """From format 2 on: a digest of model.json, since a few rows cannot try every level's name."""


@dataclass(frozen=True)
class Content:
    card: Card
    widening: Widening
    check: KnownAnswers
    regressor: bytes


def write_model(path: Path, content: Content) -> None:
    card = TypeAdapter(Card).dump_python(content.card, mode="json")
    heading, check = {"kind": _KIND, "format": FORMAT}, replace(content.check, seal=_seal(card))
    members = {
        _CARD: json.dumps(heading | card, indent=1, ensure_ascii=False).encode(),
        _CHECK: TypeAdapter(KnownAnswers).dump_json(check),
        _ERRORS: _as_npy(content.widening.errors),
        _SHIFTS: _as_npy(content.widening.shifts),
        _REGRESSOR: content.regressor,
    }
    for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
        with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
            for name, member in members.items():
                archive.writestr(name, member)
        if sum(map(len, members.values())) <= _most_unpacked(path):
            return


def is_model_file(path: Path) -> bool:
    """By its first member's name, so that one whose end is lost still counts."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(30 + len(_CARD))
    return start.startswith(b"PK\x03\x04") and start.endswith(_CARD.encode())


def read_model(path: Path) -> Content:
    if not path.is_file():
        cause = "this is a folder, not a model file" if path.is_dir() else "there is no such file"
        raise InputError(f"{path}: {cause}")
    other_kind = InputError(f"{path}: this is not a model file, such as `export` writes")
    try:
        with zipfile.ZipFile(path) as archive:
            if not is_model_file(path) and _CARD not in archive.namelist():
                raise other_kind
            _require_room(path, archive)
            card = json.loads(_read(archive, _CARD))
            if not isinstance(card, dict) or card.pop("kind", None) != _KIND:
                raise other_kind
            if (number := card.pop("format")) > FORMAT:
                raise _too_new(
                    path, f"has format {number}, and this ard-bench reads up to {FORMAT}"
                )
            content = _content(archive, TypeAdapter(Card).validate_python(card))
            if (number > 1 or content.check.seal) and content.check.seal != _seal(card):
                raise ValueError(f"{_CARD} has been changed since it was saved")
            with zipfile.ZipFile(io.BytesIO(content.regressor)) as inner:
                _require_room(path, inner)
                if any(member.compress_type for member in inner.infolist()):
                    raise ValueError(f"{_REGRESSOR} is compressed a second time")
            return content
    except InputError:
        raise
    except ValidationError as invalid:
        first = invalid.errors()[0]
        field = ".".join(map(str, first["loc"]))
        if first["type"] == "unexpected_keyword_argument":
            raise _too_new(path, f"has {field!r}, which this ard-bench does not know") from None
        cause = f"{field!r}: {first['msg']}"
    except _DAMAGE as error:
        if not is_model_file(path):
            raise other_kind from None
        cause = str(error)
    raise InputError(f"{path}: this file is damaged ({cause}); copy or export it again")


def _too_new(path: Path, sign: str) -> InputError:
    return InputError(f"{path}: this model {sign}: a newer ard-bench wrote it, so upgrade")


def _as_npy(array: Array) -> bytes:
    np.save(saved := io.BytesIO(), array, allow_pickle=False)
    return saved.getvalue()


def _seal(card: Mapping[str, object]) -> str:
    return digest({name: value for name, value in card.items() if name not in _UNSEALED})


def _most_unpacked(path: Path) -> int:
    return max(_ANY_FILE_BYTES, _MOST_GROWTH * path.stat().st_size)


def _require_room(path: Path, archive: zipfile.ZipFile) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _most_unpacked(path):
        raise InputError(
            f"{path} would unpack to {unpacked / 1e6:,.0f} MB, which no file of `export` does: the "
            f"limit is {_MOST_GROWTH} times a file's size, or {_ANY_FILE_BYTES // 10**6} MB"
        )
    if (needed := _COPIES * unpacked / 1e9) > (free := free_memory_mb() / 1e3):
        raise InputError(
            f"{path} needs about {needed:.3g} GB of memory to load, and {free:.3g} GB is free"
        )


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that it states. `ZipFile.read` would first unpack up to a gigabyte."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has an unknown compression")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _content(archive: zipfile.ZipFile, card: Card) -> Content:
    def array(name: str) -> Array:
        return np.asarray(np.load(io.BytesIO(_read(archive, name)), allow_pickle=False), float)

    widening = Widening(card.features, array(_ERRORS), array(_SHIFTS), card.designed_gaps)
    check = TypeAdapter(KnownAnswers).validate_json(_read(archive, _CHECK))
    if not _sizes_agree(card, widening, check):
        raise ValueError("its parts do not fit together")
    return Content(card, widening, check, _read(archive, _REGRESSOR))


def _sizes_agree(card: Card, widening: Widening, check: KnownAnswers) -> bool:
    categories = [each for each in card.features if isinstance(each, Category)]
    return (
        widening.shifts.shape == (widening.errors.size, len(card.features))
        and len(card.calibration.levels) == len(card.calibration.tails) > 0
        and len(card.calibration.middles) == len(card.calibration.factors) > 0
        and all(len(each.columns) == len(each.levels) + 1 for each in categories)
        and all(
            len(row) == len(c.other) for c in categories for row in c.columns if row is not None
        )
        and np.shape(check.X) == (len(check.middle), card.encoder.width)
    )
