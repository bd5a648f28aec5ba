"""Fits, their scores and plugin descriptions, in SQLite. Fits and scores are only ever added."""

import itertools
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from bench.contracts import InputError
from bench.protocol.outcomes import CellResult, Scores, Status
from bench.protocol.recipes import Limits

FORMAT = 2
_APPLICATION = int.from_bytes(b"ardb")
_CHECK_WHOLE_BELOW_BYTES = 100_000_000  # in a larger store, damage is found where it is read
_STEPS = (
    (
        f"PRAGMA application_id = {_APPLICATION}",
        """CREATE TABLE cells (
            id INTEGER PRIMARY KEY, key TEXT, hardware TEXT, saved REAL, status TEXT,
            seconds REAL, memory_mb REAL, record TEXT)""",
        "CREATE INDEX cells_by_key ON cells (key)",
        "CREATE TABLE descriptions (key TEXT PRIMARY KEY, record TEXT)",
    ),
    (
        "ALTER TABLE cells ADD COLUMN extras TEXT",
        "ALTER TABLE cells ADD COLUMN predictions BLOB",
        """CREATE TABLE scores (
            id INTEGER PRIMARY KEY, cell INTEGER, key TEXT, record TEXT, losses BLOB)""",
        "CREATE INDEX scores_by_cell ON scores (cell, key)",
    ),
)
"""From an empty file to format 1, and from each format to the next."""


def tables_folder(store: Path) -> Path:
    """Where the tables that a store's cells ran on are kept, each named by its content."""
    return store.absolute().with_name(f"{store.name}.tables")


@dataclass(frozen=True)
class Wanted:
    """What a run asks of a stored fit, beside its key."""

    hardware: Collection[str]
    limits: Limits
    since: float
    extras: frozenset[str]
    scoring: str
    """The key of the scores that it would like with it."""


class StoredCell(NamedTuple):
    row: int
    status: Status
    scores: int | None
    """Their row, if it has been scored by these metrics."""
    size: int
    """Of its predictions, in bytes."""


class Store:
    """One connection. Threads may share it if they take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tables = tables_folder(path)
        self._results, self._scores = TypeAdapter(CellResult), TypeAdapter(Scores)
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

    def find(self, key: str, wanted: Wanted) -> StoredCell | None:
        """The latest fit, if it would still be the result today."""
        limits = wanted.limits
        for row, machine, status, seconds, memory_mb, extras, size, scores in self._query(
            "SELECT id, hardware, status, seconds, memory_mb, extras, length(predictions), "
            "(SELECT max(id) FROM scores WHERE cell = cells.id AND key = ?) "
            "FROM cells WHERE key = ? AND saved >= ? ORDER BY id DESC",
            (wanted.scoring, key, wanted.since),
        ):
            held = set(extras.split())
            is_usable = (scores or size) and held >= wanted.extras
            # A limit that was met while measuring more may not be met now.
            if machine in wanted.hardware and (
                is_usable if status == "ok" else held <= wanted.extras
            ):
                still_holds = {
                    "ok": seconds <= limits.seconds and memory_mb <= limits.memory_mb,
                    "timeout": seconds >= limits.seconds,
                    "memory": memory_mb >= limits.memory_mb,
                }
                return StoredCell(row, status, scores, size) if still_holds.get(status) else None
        return None

    def save(self, key: str, scoring: str, result: CellResult) -> StoredCell:
        summary = (result.hardware, time.time(), result.status, result.seconds, result.memory_mb)
        text = to_json(result, exclude={"record", "scores"}).decode()
        with self.transaction():
            row = self._insert("cells", key, *summary, text, " ".join(result.extras), result.record)
            scores = self.save_scores(row, scoring, result.scores)
        return StoredCell(row, result.status, scores, len(result.record))

    def save_scores(self, row: int, scoring: str, scores: Scores) -> int:
        """Those with a problem get no key, and so are tried again."""
        text = to_json(scores, exclude={"losses"}).decode()
        return self._insert("scores", row, "" if scores.problem else scoring, text, scores.losses)

    def record(self, row: int) -> bytes:
        [(content,)] = self._query("SELECT predictions FROM cells WHERE id = ?", (row,))
        return bytes(content)

    def result(self, row: int, scores: int | None = None) -> CellResult:
        [(text, record, own, losses)] = self._query(
            "SELECT cells.record, predictions, scores.record, losses "
            "FROM cells LEFT JOIN scores ON scores.id = ? WHERE cells.id = ?",
            (scores, row),
        )
        with self._explained():
            result = self._results.validate_json(text)
            # A cell of format 1 has its metrics among its own fields.
            found = self._scores.validate_json(own or text)
        return replace(result, record=record or b"", scores=replace(found, losses=losses or b""))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._query("BEGIN IMMEDIATE")
        with self._explained(), self._db:
            yield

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
            self._use_a_write_ahead_log()
        elif application != _APPLICATION:
            raise self._refusal("this is not an ard-bench store")
        elif not 1 <= version <= FORMAT:
            raise self._refusal(
                f"this store has format {version}, and this ard-bench reads up to {FORMAT}: "
                "a newer ard-bench wrote it"
            )
        elif self.path.stat().st_size < _CHECK_WHOLE_BELOW_BYTES:
            [(verdict,)] = self._query("PRAGMA quick_check(1)")
            if verdict != "ok":
                raise self._refusal("this store is damaged")
        if version < FORMAT:
            self._upgrade()
        # With a write-ahead log, a commit survives the death of the process without a disk flush.
        self._query("PRAGMA synchronous = NORMAL")

    def _upgrade(self) -> None:
        with self.transaction():
            [(version,)] = self._query("PRAGMA user_version")  # another run may have been first
            for statement in itertools.chain(*_STEPS[version:]):
                self._query(statement)
            self._query(f"PRAGMA user_version = {FORMAT}")

    def _use_a_write_ahead_log(self) -> None:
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

    def _insert(self, table: str, *values: object) -> int:
        with self._explained():
            statement = f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})"
            row = self._db.execute(statement, values).lastrowid
        assert row is not None
        return row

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
