"""A model file: a zip archive of plain data. `docs/predicting.md` gives its layout.

What a release has written must open in every later one; `tests/predict/saved/` holds examples.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from bench.contracts import Array, InputError, free_memory_mb
from bench.data.encoding import Category
from bench.tabular.model.card import Card, KnownAnswers
from bench.tabular.model.widening import Widening

FORMAT = 1
_KIND = "ard-bench model"
_CARD, _CHECK, _REGRESSOR = "model.json", "check.json", "regressor.skops"
_ERRORS, _SHIFTS = "errors.npy", "shifts.npy"
_COPIES = 4
"""Of the regressor while it is loaded: here, on its way, in the worker, and as arrays."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError)


@dataclass(frozen=True)
class Content:
    card: Card
    widening: Widening
    check: KnownAnswers
    regressor: bytes


def write_model(path: Path, content: Content) -> None:
    card = TypeAdapter(Card).dump_python(content.card, mode="json")
    heading = {"kind": _KIND, "format": FORMAT}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_CARD, json.dumps(heading | card, indent=1, ensure_ascii=False))
        archive.writestr(_CHECK, TypeAdapter(KnownAnswers).dump_json(content.check))
        for name, array in ((_ERRORS, content.widening.errors), (_SHIFTS, content.widening.shifts)):
            np.save(saved := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(name, saved.getvalue())
        archive.writestr(_REGRESSOR, content.regressor)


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
            _require_memory(path, sum(member.file_size for member in archive.infolist()))
            card = json.loads(archive.read(_CARD))
            if not isinstance(card, dict) or card.pop("kind", None) != _KIND:
                raise other_kind
            if (number := card.pop("format")) > FORMAT:
                raise _too_new(
                    path, f"has format {number}, and this ard-bench reads up to {FORMAT}"
                )
            return _content(archive, TypeAdapter(Card).validate_python(card))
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


def _require_memory(path: Path, unpacked_bytes: int) -> None:
    if (needed := _COPIES * unpacked_bytes / 1e9) > (free := free_memory_mb() / 1e3):
        raise InputError(
            f"{path} needs about {needed:.3g} GB of memory to load, and {free:.3g} GB is free"
        )


def _content(archive: zipfile.ZipFile, card: Card) -> Content:
    def array(name: str) -> Array:
        return np.asarray(np.load(io.BytesIO(archive.read(name)), allow_pickle=False), float)

    widening = Widening(card.features, array(_ERRORS), array(_SHIFTS))
    check = TypeAdapter(KnownAnswers).validate_json(archive.read(_CHECK))
    if not _sizes_agree(card, widening, check):
        raise ValueError("its parts do not fit together")
    return Content(card, widening, check, archive.read(_REGRESSOR))


def _sizes_agree(card: Card, widening: Widening, check: KnownAnswers) -> bool:
    categories = [each for each in card.features if isinstance(each, Category)]
    columns = sum(each.width for each in card.features)
    return (
        widening.shifts.shape == (widening.errors.size, len(card.features))
        and np.shape(check.X) == (len(check.middle), columns)
        and len(card.calibration.middles) == len(card.calibration.factors) > 0
        and all(len(each.columns) == len(each.levels) + 1 for each in categories)
        and all(
            len(row) == len(c.other) for c in categories for row in c.columns if row is not None
        )
    )
