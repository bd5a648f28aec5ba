"""Messages on a socket: a length, then a pickle that any Python and any NumPy can read."""

import copyreg
import io
import pickle
import socket
import struct
import sys
from types import MappingProxyType
from typing import Any

import numpy as np

from bench.contracts import Array

_LENGTH = struct.Struct("!Q")


class Closed(ConnectionError):
    """The other side has gone."""


def send(channel: socket.socket, message: object) -> None:
    content = io.BytesIO()
    content.seek(_LENGTH.size)
    _Pickler(content, protocol=5).dump(message)
    _LENGTH.pack_into(content.getbuffer(), 0, content.tell() - _LENGTH.size)
    channel.sendall(content.getbuffer())


def receive_request(channel: socket.socket) -> Any:
    """Raises `Closed` once the other side has gone."""
    return pickle.loads(_receive(channel))


def receive_reply(channel: socket.socket) -> object:
    """The same for the supervisor, which must not be led to import a plugin."""
    return _ProtocolOnly(io.BytesIO(_receive(channel))).load()


def _receive(channel: socket.socket) -> bytearray:
    [length] = _LENGTH.unpack(_read(channel, _LENGTH.size))
    return _read(channel, length)


def _read(channel: socket.socket, length: int) -> bytearray:
    content = bytearray(length)
    rest = memoryview(content)
    while rest:
        if not (count := channel.recv_into(rest)):
            raise Closed
        rest = rest[count:]
    return content


def _reduce_array(array: Array) -> Any:
    if array.dtype.kind not in "biuf":  # in a DataFrame, which stays in ard-bench's environment
        return array.__reduce__()
    content = pickle.PickleBuffer(np.ascontiguousarray(array).data)
    return _array, (content, array.dtype.str, array.shape)


def _reduce_number(number: np.generic) -> Any:
    return _same, (number.item(),)


def _same(value: object) -> object:
    return value


def _array(content: bytes, dtype: str, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(content, dtype).reshape(shape)


class _Pickler(pickle.Pickler):
    """NumPy's own pickles name private modules, which move between its releases."""

    dispatch_table = MappingProxyType(
        {
            **copyreg.dispatch_table,
            np.ndarray: _reduce_array,
            **{np.dtype(code).type: _reduce_number for code in "?bhilqBHILQefdU"},
        }
    )


class _ProtocolOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not (module.startswith("bench.") and module in sys.modules):
            raise pickle.UnpicklingError(f"its reply holds a {module}.{name}")
        return super().find_class(module, name)
