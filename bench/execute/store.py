"""Finished cells and plugin descriptions, in SQLite. Rows of cells are only ever added."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from bench.contracts import InputError
from bench.protocol.outcomes import CellResult, Status
from bench.protocol.recipes import Limits

FORMAT = 1
_APPLICATION = int.from_bytes(b"ardb")
_CHECK_WHOLE_BELOW_BYTES = 100_000_000  # in a larger store, damage is found where it is read
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
    """CREATE TABLE IF NOT EXISTS cells (
        id INTEGER PRIMARY KEY, key TEXT, hardware TEXT, saved REAL, status TEXT,
        seconds REAL, memory_mb REAL, record TEXT)""",
    "CREATE INDEX IF NOT EXISTS cells_by_key ON cells (key)",
    "CREATE TABLE IF NOT EXISTS descriptions (key TEXT PRIMARY KEY, record TEXT)",
)


def tables_folder(store: Path) -> Path:
    """Where the tables that a store's cells ran on are kept, each named by its content."""
    return store.absolute().with_name(f"{store.name}.tables")


class StoredCell(NamedTuple):
    row: int
    status: Status


class Store:
    """One connection. Threads may share it if they take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tables = tables_folder(path)
        self._results = TypeAdapter(CellResult)
        if path.is_dir():
            raise InputError(f"{path}: the store is a file, and this is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def find(
        self, key: str, hardware: Collection[str], limits: Limits, since: float
    ) -> StoredCell | None:
        """The latest result, if it would still be the result today."""
        for row, machine, status, seconds, memory_mb in self._query(
            "SELECT id, hardware, status, seconds, memory_mb FROM cells "
            "WHERE key = ? AND saved >= ? ORDER BY id DESC",
            (key, since),
        ):
            if machine not in hardware:
                continue
            still_holds = {
                "ok": seconds <= limits.seconds and memory_mb <= limits.memory_mb,
                "timeout": seconds >= limits.seconds,
                "memory": memory_mb >= limits.memory_mb,
            }
            return StoredCell(row, status) if still_holds.get(status) else None
        return None

    def save(self, key: str, result: CellResult) -> int:
        """Keep a cell, and return its row."""
        summary = (result.hardware, time.time(), result.status, result.seconds, result.memory_mb)
        with self._explained():
            row = self._db.execute(
                "INSERT INTO cells VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (key, *summary, to_json(result).decode()),
            ).lastrowid
        assert row is not None
        return row

    def result(self, row: int) -> CellResult:
        [(text,)] = self._query("SELECT record FROM cells WHERE id = ?", (row,))
        with self._explained():
            return self._results.validate_json(text)

    def description(self, key: str) -> str | None:
        """As JSON."""
        found = self._query("SELECT record FROM descriptions WHERE key = ?", (key,))
        return found[0][0] if found else None

    def save_description(self, key: str, json: bytes) -> None:
        self._query("REPLACE INTO descriptions VALUES (?, ?)", (key, json.decode()))

    def _prepare(self) -> None:
        # One statement, so that it cannot see half of a store that another run is creating.
        [(application, version, tables)] = self._query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if not (application or version or tables):
            self._create()
        elif application != _APPLICATION:
            raise self._refusal("this is not an ard-bench store")
        elif version != FORMAT:
            raise self._refusal(
                f"this store has format {version}, and this ard-bench reads format {FORMAT}: "
                "a newer ard-bench wrote it"
            )
        elif self.path.stat().st_size < _CHECK_WHOLE_BELOW_BYTES:
            [(verdict,)] = self._query("PRAGMA quick_check(1)")
            if verdict != "ok":
                raise self._refusal("this store is damaged")
        # With a write-ahead log, a commit survives the death of the process without a disk flush.
        self._query("PRAGMA synchronous = NORMAL")

    def _create(self) -> None:
        with self._explained():
            for attempts_left in reversed(range(100)):
                try:
                    self._db.execute("PRAGMA journal_mode = WAL")
                    break
                except sqlite3.OperationalError as error:
                    # SQLite's busy timeout does not cover this change of mode.
                    if error.sqlite_errorname != "SQLITE_BUSY" or not attempts_left:
                        raise
                    time.sleep(0.05)
        for statement in ("BEGIN IMMEDIATE", *_SCHEMA, "COMMIT"):
            self._query(statement)

    def _query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._explained():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValidationError) as error:
            cause = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if cause.startswith(("PROTOCOL", "IOERR_SHMMAP", "IOERR_SHMLOCK", "IOERR_LOCK")):
                raise OSError(
                    f"{self.path}: cannot lock the store ({error}), as happens on a network disk; "
                    "name a file on a local disk with --store"
                ) from None
            if cause.startswith(("FULL", "IOERR", "BUSY", "CANTOPEN", "READONLY")):
                raise OSError(f"{self.path}: cannot use the store: {error}") from None
            raise self._refusal(f"this store is damaged, or is no store ({error})") from None

    def _refusal(self, problem: str) -> InputError:
        return InputError(
            f"{self.path}: {problem}. It was left as it is; name another with --store"
        )
