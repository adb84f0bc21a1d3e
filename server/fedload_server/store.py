"""Runs in SQLite. Each method is one transaction, so a crash loses a whole step or nothing."""

import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime

from fedload.federation.run import Answer, Transition
from fedload.federation.state import RunState
from fedload.hashing import sha256
from fedload.wire.operator import RoundLog, RunHeader, TrafficRow
from fedload.wire.reports import Report
from fedload.wire.traffic import Kind
from fedload_server.database import Database

_HEADERS = "SELECT id, status, error, submitted FROM runs"


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_run(self, state: RunState, first_model: bytes) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._database.transaction() as sql:
            if first_model:
                state = state.model_copy(update={"first_model": sha256(first_model)})
                sql.execute("INSERT INTO blobs VALUES (?, ?, ?)", (state.id, state.first_model, first_model))
            sql.execute(
                "INSERT INTO runs (id, submitted, status, state) VALUES (?, ?, 'queued', ?)",
                (state.id, now, state.encode()),
            )

    def start_next_run(self) -> RunState | None:
        """The oldest run that has not ended, which after a restart may be under way."""
        rows = self._database.query(
            "SELECT id FROM runs WHERE status IN ('queued', 'running') ORDER BY number LIMIT 1"
        )
        if not rows:
            return None
        with self._database.transaction() as sql:
            sql.execute("UPDATE runs SET status = 'running' WHERE id = ?", rows[0])
        return self.state(rows[0][0])

    def add_answer(self, run: str, client: str, report: Report, update: bytes | None) -> None:
        with self._database.transaction() as sql:
            sql.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", (run, client, report.encode(), update))
            _add_traffic(
                sql, [(run, round, client, kind, 0, 0, up, down) for round, kind, up, down in report.traffic]
            )

    def commit(self, transition: Transition, log: RoundLog | None) -> None:
        state = transition.state
        status = "complete" if state.stage == "done" else "running"
        with self._database.transaction() as sql:
            sql.execute(
                "UPDATE runs SET state = ?, status = ? WHERE id = ?", (state.encode(), status, state.id)
            )
            sql.execute("DELETE FROM answers WHERE run = ?", (state.id,))
            sql.executemany(
                "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)",
                [(state.id, *blob) for blob in transition.blobs.items()],
            )
            held = {hash for (hash,) in sql.execute("SELECT hash FROM blobs WHERE run = ?", (state.id,))}
            sql.executemany(
                "DELETE FROM blobs WHERE run = ? AND hash = ?",
                [(state.id, hash) for hash in held - state.blobs()],
            )
            if log:
                sql.execute("INSERT INTO rounds VALUES (?, ?, ?)", (state.id, log.round, log.encode()))

    def fail(self, run: str, error: str) -> None:
        with self._database.transaction() as sql:
            sql.execute("UPDATE runs SET status = 'failed', error = ? WHERE id = ?", (error, run))

    def charge(self, run: str, round: int, client: str, kind: Kind, up: int, down: int) -> None:
        with self._database.transaction() as sql:
            _add_traffic(sql, [(run, round, client, kind, up, down, 0, 0)])

    def headers(self) -> list[RunHeader]:
        return [_header(row) for row in self._database.query(f"{_HEADERS} ORDER BY number")]

    def header(self, run: str) -> RunHeader | None:
        rows = self._database.query(f"{_HEADERS} WHERE id = ?", run)
        return _header(rows[0]) if rows else None

    def state(self, run: str) -> RunState:
        [(state,)] = self._database.query("SELECT state FROM runs WHERE id = ?", run)
        return RunState.model_validate_json(state)

    def answered(self, run: str) -> set[str]:
        return {client for (client,) in self._database.query("SELECT client FROM answers WHERE run = ?", run)}

    def answers(self, run: str) -> dict[str, Answer]:
        rows = self._database.query("SELECT client, report, weights FROM answers WHERE run = ?", run)
        return {
            client: Answer(Report.model_validate_json(report).result, update)
            for client, report, update in rows
        }

    def blob(self, run: str, hash: str) -> bytes:
        rows = self._database.query("SELECT body FROM blobs WHERE run = ? AND hash = ?", run, hash)
        if not rows:
            raise KeyError(hash)
        return bytes(rows[0][0])

    def rounds(self, run: str, after: int = 0) -> tuple[RoundLog, ...]:
        rows = self._database.query(
            "SELECT log FROM rounds WHERE run = ? AND round > ? ORDER BY round", run, after
        )
        return tuple(RoundLog.model_validate_json(log) for (log,) in rows)

    def round_bytes(self, run: str, round: int) -> dict[str, tuple[int, int]]:
        rows = self._database.query(
            "SELECT client, sum(bytes_up), sum(bytes_down) FROM traffic "
            "WHERE run = ? AND round = ? GROUP BY client",
            run,
            round,
        )
        return {client: (up, down) for client, up, down in rows}

    def traffic(self, run: str) -> tuple[TrafficRow, ...]:
        fields = list(TrafficRow.model_fields)
        rows = self._database.query(
            f"SELECT {', '.join(fields)} FROM traffic WHERE run = ? ORDER BY round, client, kind", run
        )
        return tuple(TrafficRow(**dict(zip(fields, row, strict=True))) for row in rows)


def _header(row: tuple[str, ...]) -> RunHeader:
    return RunHeader.model_validate(dict(zip(RunHeader.model_fields, row, strict=True)))


def _add_traffic(sql: sqlite3.Connection, rows: Iterable[tuple[object, ...]]) -> None:
    sql.executemany(
        """INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
            bytes_up = bytes_up + excluded.bytes_up, bytes_down = bytes_down + excluded.bytes_down,
            reported_up = reported_up + excluded.reported_up,
            reported_down = reported_down + excluded.reported_down""",
        rows,
    )
