"""The server's SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedload.errors import FedloadError
from fedload_server.refusals import StorageError

_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"
_SCHEMA = """
CREATE TABLE tokens (hash TEXT PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, submitted TEXT NOT NULL,
    status TEXT NOT NULL, error TEXT, state BLOB NOT NULL
);
CREATE TABLE answers (
    run TEXT NOT NULL, client TEXT NOT NULL, report BLOB NOT NULL, weights BLOB, has_result INTEGER NOT NULL,
    PRIMARY KEY (run, client)
);
CREATE TABLE blobs (run TEXT NOT NULL, hash TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, hash));
CREATE TABLE rounds (run TEXT NOT NULL, round INTEGER NOT NULL, log BLOB NOT NULL, PRIMARY KEY (run, round));
CREATE TABLE traffic (
    run TEXT NOT NULL, round INTEGER NOT NULL, client TEXT NOT NULL, kind TEXT NOT NULL,
    bytes_up INTEGER NOT NULL, bytes_down INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (run, round, client, kind)
) WITHOUT ROWID;
CREATE TABLE reports (
    run TEXT NOT NULL, round INTEGER NOT NULL, client TEXT NOT NULL,
    seconds REAL NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (run, round, client)
) WITHOUT ROWID;
"""
# Entry n takes a store from format n to the next. A new store has format 0, and takes them all.
# Format 2 also adds optional fields to the JSON of a run's state and of its answers.
_MIGRATIONS = [_SCHEMA, "ALTER TABLE runs ADD COLUMN can_resume INTEGER NOT NULL DEFAULT 1;"]
FORMAT = len(_MIGRATIONS)


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path = folder / "server.db"
        self._lock = threading.RLock()
        try:
            self._connection = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            [(found,)] = self.query("PRAGMA user_version")
            if found > FORMAT:
                self.close()
                raise FedloadError(
                    f"{self.path} has format {found}; this fedload reads up to {FORMAT}. Upgrade it."
                )
            self._connection.executescript(_SETTINGS)
            if found < FORMAT:
                steps = "".join(_MIGRATIONS[found:])
                self._connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
        except sqlite3.DatabaseError as error:
            raise StorageError(f"The store {self.path} cannot be opened: {error}.") from None

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise StorageError(f"The store {self.path} cannot be read: {error}.") from None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """Every commit survives a crash of the process.

        A durable commit also survives a power cut, and so do all commits before it.
        """
        with self._lock:
            try:
                self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                with self._connection:
                    yield self._connection
            except sqlite3.IntegrityError:
                raise
            except sqlite3.DatabaseError as error:
                raise StorageError(f"The store {self.path} cannot be written: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()
