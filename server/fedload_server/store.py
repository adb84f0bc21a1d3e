"""Runs in SQLite. Each method is one transaction, so a crash loses a whole step or nothing."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from fedload.errors import DamagedFileError
from fedload.federation.phases.base import Answer
from fedload.federation.run import Transition
from fedload.federation.state import RunState
from fedload.hashing import sha256
from fedload.protocol.results import Report
from fedload.transport.operator import RoundLog, RunHeader, Status, TrafficRow
from fedload.transport.traffic import Kind
from fedload_server.database import Database

_HEADERS = "SELECT id, status, error, can_resume, submitted FROM runs"


class Costs(NamedTuple):
    """One client's, in a round."""

    up: int
    down: int
    transfer: float
    computing: float


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_run(self, state: RunState, first_model: bytes) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._database.transaction(durable=True) as sql:
            if first_model:
                state = replace(state, first_model=sha256(first_model))
                sql.execute("INSERT INTO blobs VALUES (?, ?, ?)", (state.id, state.first_model, first_model))
            sql.execute(
                "INSERT INTO runs (id, submitted, status, state) VALUES (?, ?, 'queued', ?)",
                (state.id, now, state.encode()),
            )

    def start_next_run(self) -> RunState | None:
        """The one that was under way before a restart, or else the oldest in the queue."""
        rows = self._database.query(
            "SELECT id, status FROM runs WHERE status IN ('queued', 'running') "
            "ORDER BY status = 'queued', number LIMIT 1"
        )
        if not rows:
            return None
        [(run, status)] = rows
        if status == "queued":
            with self._database.transaction() as sql:
                sql.execute("UPDATE runs SET status = 'running' WHERE id = ?", (run,))
        return self.state(run)

    def add_answer(self, state: RunState, client: str, report: Report, update: bytes | None) -> None:
        answer = state.id, client, report.encode(), update, report.result.kind != "failure"
        with self._database.transaction() as sql:
            sql.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", answer)
            sql.execute(
                "INSERT INTO reports VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "seconds = seconds + excluded.seconds, bytes = excluded.bytes",
                (state.id, state.round, client, report.seconds, sum(report.bytes)),
            )

    def commit(self, transition: Transition, log: RoundLog | None) -> None:
        state = transition.state
        status = "complete" if state.is_done else "running"
        # Durable, since the next tasks tell clients to forget what they kept from before this step.
        with self._database.transaction(durable=True) as sql:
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

    def end(self, run: str, status: Status, reason: str, can_resume: bool) -> None:
        with self._database.transaction(durable=True) as sql:
            sql.execute(
                "UPDATE runs SET status = ?, error = ?, can_resume = ? WHERE id = ?",
                (status, reason, can_resume, run),
            )

    def forget_answers(self, run: str) -> None:
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM answers WHERE run = ?", (run,))

    def queue_again(self, run: str) -> None:
        """The open step keeps its results, and those who failed at it are asked again."""
        with self._database.transaction() as sql:
            sql.execute(
                "UPDATE runs SET status = 'queued', error = NULL, can_resume = 1 WHERE id = ?", (run,)
            )
            sql.execute("DELETE FROM answers WHERE run = ? AND NOT has_result", (run,))

    def charge(
        self, run: str, round: int, client: str, kind: Kind, up: int, down: int, seconds: float
    ) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                "INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "bytes_up = bytes_up + excluded.bytes_up, bytes_down = bytes_down + excluded.bytes_down, "
                "seconds = seconds + excluded.seconds",
                (run, round, client, kind, up, down, seconds),
            )

    def headers(self) -> tuple[RunHeader, ...]:
        return tuple(map(_header, self._database.query(f"{_HEADERS} ORDER BY number")))

    def header(self, run: str) -> RunHeader | None:
        rows = self._database.query(f"{_HEADERS} WHERE id = ?", run)
        return _header(rows[0]) if rows else None

    def state(self, run: str) -> RunState:
        [(state,)] = self._database.query("SELECT state FROM runs WHERE id = ?", run)
        try:
            return RunState.decode(state)
        except ValidationError:
            raise DamagedFileError(self._database.path) from None

    def answered(self, run: str) -> dict[str, bool]:
        return dict(self._database.query("SELECT client, has_result FROM answers WHERE run = ?", run))

    def answers(self, run: str) -> dict[str, Answer]:
        rows = self._database.query("SELECT client, report, weights FROM answers WHERE run = ?", run)
        return {
            client: Answer(Report.model_validate_json(report).result, update)
            for client, report, update in rows
        }

    def blob(self, run: str, hash: str) -> bytes:
        """By its hash, or the start of that."""
        rows = self._database.query(
            "SELECT body FROM blobs WHERE run = ? AND hash BETWEEN ? AND ?", run, hash, f"{hash}g"
        )
        if not rows:
            raise KeyError(hash)
        if not sha256(body := bytes(rows[0][0])).startswith(hash):
            raise DamagedFileError(self._database.path)
        return body

    def rounds(self, run: str, after: int = 0) -> tuple[RoundLog, ...]:
        rows = self._database.query(
            "SELECT log FROM rounds WHERE run = ? AND round > ? ORDER BY round", run, after
        )
        return tuple(RoundLog.model_validate_json(log) for (log,) in rows)

    def round_costs(self, run: str, round: int) -> dict[str, Costs]:
        rows = self._database.query(
            "SELECT client, sum(bytes_up), sum(bytes_down), sum(traffic.seconds), "
            "ifnull(reports.seconds, 0) FROM traffic LEFT JOIN reports USING (run, round, client) "
            "WHERE run = ? AND round = ? GROUP BY client",
            run,
            round,
        )
        return {client: Costs(*costs) for client, *costs in rows}

    def traffic(self, run: str) -> tuple[TrafficRow, ...]:
        fields = list(TrafficRow.model_fields)
        rows = self._database.query(
            f"SELECT {', '.join(fields)} FROM traffic WHERE run = ? ORDER BY round, client, kind", run
        )
        return tuple(TrafficRow(**dict(zip(fields, row, strict=True))) for row in rows)

    def reported(self, run: str) -> dict[str, int]:
        return dict(
            self._database.query("SELECT client, max(bytes) FROM reports WHERE run = ? GROUP BY client", run)
        )


def _header(row: tuple[str, ...]) -> RunHeader:
    return RunHeader.model_validate(dict(zip(RunHeader.model_fields, row, strict=True)))
