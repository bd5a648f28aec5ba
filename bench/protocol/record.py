"""What is kept of a fit, so that any metric can be computed later without the model."""

import json
import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bench.contracts import Array
from bench.protocol.predictive import KnownDensity, Predictive
from bench.protocol.transform import TargetTransform

_LENGTH = struct.Struct("<I")


@dataclass(frozen=True, kw_only=True)
class Record:
    """In the data's own units. Its packed form is part of the store's format."""

    row: Array
    """Each test row's place in its table as read, or among the rows that were drawn."""
    cluster: Array | None
    """For a table: equal for rows that may share their noise."""
    y: Array
    test: Predictive
    spread_failure: str = ""
    """Why the regressor gave no distribution, though it offers one."""
    of_the_model: Mapping[str, Array]
    """Those of `contracts.NEEDS` that only the model could tell, such as `native`."""

    def packed(self) -> bytes:
        test, density = self.test, self.test.density
        arrays = {
            **{"row": self.row, "cluster": self.cluster, "y": self.y},
            **{"middle": test.middle, "scale": test.scale, "offsets": test.offsets},
            "mean": None if test.transform.is_linear else test.mean,
            "density": density.values if isinstance(density, KnownDensity) else None,
            **self.of_the_model,
        }
        usual = vars(TargetTransform())
        transform = {k: v for k, v in vars(test.transform).items() if v != usual[k]}
        return pack(arrays, [transform, self.spread_failure])

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        arrays, (fields, spread_failure) = unpack(content)
        transform = TargetTransform(
            **fields | {"bounds": tuple(fields.get("bounds", (None, None)))}
        )
        y, middle, density = arrays.pop("y"), arrays.pop("middle"), arrays.pop("density", None)
        test = Predictive(
            mean=arrays.pop("mean") if "mean" in arrays else transform.undo_point(middle),
            middle=middle,
            scale=arrays.pop("scale", None),
            offsets=arrays.pop("offsets", None),
            density=None if density is None else KnownDensity(transform.apply(y), density),
            transform=transform,
        )
        row, cluster = arrays.pop("row"), arrays.pop("cluster", None)
        return cls(
            row=row,
            cluster=cluster,
            y=y,
            test=test,
            spread_failure=spread_failure,
            of_the_model=arrays,
        )


def pack(arrays: Mapping[str, Array | None], about: object = None) -> bytes:
    """A JSON heading, and then the arrays' bytes. NumPy's own format takes ten times as long."""
    given = {name: array for name, array in arrays.items() if array is not None}
    layout = [(name, array.dtype.str, array.shape) for name, array in given.items()]
    heading = json.dumps([layout, about], separators=(",", ":")).encode()
    return b"".join([_LENGTH.pack(len(heading)), heading, *(a.tobytes() for a in given.values())])


def unpack(content: bytes) -> tuple[dict[str, Array], Any]:
    """The arrays are read-only."""
    start = _LENGTH.size + _LENGTH.unpack_from(content)[0]
    layout, about = json.loads(content[_LENGTH.size : start])
    arrays = {}
    for name, dtype, shape in layout:
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
        start += arrays[name].nbytes
    return arrays, about
