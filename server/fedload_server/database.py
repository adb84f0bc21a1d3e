"""The server's SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedload.errors import DamagedFileError, FedloadError, StorageError
from fedload_server.migrations import MIGRATIONS

FORMAT = len(MIGRATIONS)
_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"


class Database:
    """One SQLite connection, which a lock lets one thread use at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path = folder / "server.db"
        self._lock = threading.RLock()
        try:
            self._connection = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            try:
                self._upgrade()
            except BaseException:
                self.close()
                raise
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

        A durable commit also survives a power cut, and so do all commits before it. A transaction inside
        another becomes part of it.
        """
        with self._lock:
            try:
                if self._connection.in_transaction:
                    yield self._connection
                    return
                self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
            except sqlite3.IntegrityError:
                raise
            except sqlite3.DatabaseError as error:
                raise StorageError(f"The store {self.path} cannot be written: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _upgrade(self) -> None:
        if (found := self._format()) > FORMAT:
            raise FedloadError(
                f"{self.path} has format {found}; this fedload reads up to {FORMAT}. Upgrade it."
            )
        self._connection.executescript(_SETTINGS)
        if found == FORMAT:
            return
        with self.transaction(durable=True) as sql:
            try:
                # The format is read again, since another process may have upgraded the store meanwhile.
                for migrate in MIGRATIONS[self._format() :]:
                    migrate(sql)
            except (ValueError, LookupError):
                raise DamagedFileError(self.path) from None
            sql.execute(f"PRAGMA user_version = {FORMAT}")

    def _format(self) -> int:
        [(found,)] = self.query("PRAGMA user_version")
        return int(found)
