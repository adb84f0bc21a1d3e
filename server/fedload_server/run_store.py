"""One run in SQLite, as the engine needs it. Each method that writes is one transaction."""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from fedload.errors import DamagedFileError
from fedload.experiment.schema import Experiment
from fedload.federation.clients import ClientRow, ClientTable
from fedload.federation.phases import phase_named
from fedload.federation.phases.base import AnyPhase
from fedload.federation.phases.describe import DescribePhase
from fedload.federation.phases.forecast import ForecastPhase
from fedload.federation.state import BaseRun, ForecastJob, Issue, OpeningRun, Run, Setup, TrainingState
from fedload.federation.step import TaskRow
from fedload.federation.store import PAUSED, Snapshot
from fedload.feeders.load import FeederLoad
from fedload.hashing import sha256
from fedload.protocol.message import Kind
from fedload.protocol.results import Failure, TaskReport, report_type
from fedload.protocol.round_log import ClientCosts, RoundLog
from fedload.protocol.schedule import FeederResults
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import SHORT_HASH
from fedload.user_code import Traceback
from fedload_server.database import Database

StoredT = TypeVar("StoredT")
_SCOPE = "(SELECT scope FROM runs WHERE id = ?)"


@dataclass(frozen=True)
class SqlRunStore:
    """The SQLite implementation of `RunStore`, which documents the methods."""

    database: Database
    id: str

    def create(self, run: OpeningRun, first_weights: bytes, recipe: bytes) -> None:
        given = [sha256(body) if body else None for body in (first_weights, recipe)]
        with self.database.transaction() as sql:
            sql.execute(
                "INSERT INTO setups (run, experiment, given_model, given_recipe) VALUES (?, ?, ?, ?)",
                (self.id, run.experiment.encode(), *given),
            )
            self._write_state(sql, run, DescribePhase(), last_task=0)
            self._write_clients(sql, run.clients)
            blobs = [(self.id, sha256(body), body) for body in (first_weights, recipe) if body]
            sql.executemany("INSERT INTO blobs VALUES (?, ?, ?)", blobs)

    def create_job(self, job: ForecastJob, blobs: Collection[bytes]) -> None:
        with self.database.transaction() as sql:
            sql.execute(
                "INSERT INTO setups (run, experiment, setup) VALUES (?, ?, ?)",
                (self.id, job.experiment.encode(), job.issue.encode()),
            )
            self._write_state(sql, job, ForecastPhase(), last_task=0)
            self._write_clients(sql, job.clients)
            sql.executemany(
                "INSERT INTO blobs VALUES (?, ?, ?)", [(self.id, sha256(each), each) for each in blobs]
            )

    def load(self) -> Snapshot:
        query = self.database.query
        [(settings, given_model, given_recipe, setup, training, name, phase_state, last_task)] = query(
            "SELECT experiment, given_model, given_recipe, setup, training, phase, phase_state, last_task "
            "FROM setups JOIN states USING (run) WHERE run = ?",
            self.id,
        )
        clients = sorted(query("SELECT client, row FROM clients WHERE run = ?", self.id))
        tasks = query(
            "SELECT client, task, deadline, report, seconds FROM tasks WHERE run = ? ORDER BY number", self.id
        )
        try:
            experiment = Experiment.model_validate_json(settings)
            table = ClientTable({client: _decode(ClientRow, row) for client, row in clients})
            run: BaseRun = OpeningRun(self.id, experiment, table, given_model, given_recipe)
            if query("SELECT 1 FROM runs WHERE id = ? AND kind = 'forecast'", self.id):
                run = ForecastJob(
                    self.id, experiment, table, _decode(Issue, setup), _decode(FeederResults, training)
                )
            elif setup:
                run = Run(self.id, experiment, table, _decode(Setup, setup), _decode(TrainingState, training))
            phase = _decode(phase_named(name), phase_state) if name else None
            return Snapshot(run, phase, [_task_row(*row) for row in tasks], last_task)
        except (ValidationError, KeyError):
            raise DamagedFileError(self.database.path) from None

    def blob(self, hash: str) -> bytes:
        rows = self.database.query(
            "SELECT body FROM blobs WHERE run = ? AND hash BETWEEN ? AND ?", self.id, hash, f"{hash}g"
        )
        if not (rows and sha256(body := bytes(rows[0][0])).startswith(hash)):
            raise DamagedFileError(self.database.path)
        return body

    def update(self, client: str) -> bytes:
        [(body,)] = self.database.query(
            "SELECT weights FROM tasks WHERE run = ? AND client = ?", self.id, client
        )
        return bytes(body)

    def feeder(self, name: str) -> FeederLoad | None:
        rows = self.database.query(
            f"SELECT load FROM feeders WHERE scope = {_SCOPE} AND name = ?", self.id, name
        )
        return FeederLoad.model_validate_json(rows[0][0]) if rows else None

    def feeder_names(self) -> list[str]:
        rows = self.database.query(f"SELECT name FROM feeders WHERE scope = {_SCOPE} ORDER BY name", self.id)
        return [name for (name,) in rows]

    def round_costs(self, round: int) -> dict[str, ClientCosts]:
        rows = self.database.query(
            "SELECT client, sum(bytes_up), sum(bytes_down), sum(traffic.seconds), "
            "ifnull(reports.seconds, 0) FROM traffic LEFT JOIN reports USING (run, round, client) "
            "WHERE run = ? AND round = ? GROUP BY client",
            self.id,
            round,
        )
        return {client: ClientCosts(*costs) for client, *costs in rows}

    def charge(self, round: int, client: str, kind: Kind, up: int, down: int, seconds: float) -> None:
        """Adds to a client's count of bytes."""
        with self.database.transaction() as sql:
            sql.execute(
                # A daily job may have been deleted before its last response is counted.
                "INSERT INTO traffic SELECT id, ?, ?, ?, ?, ?, ? FROM runs WHERE id = ? "
                "ON CONFLICT DO UPDATE SET "
                "bytes_up = bytes_up + excluded.bytes_up, bytes_down = bytes_down + excluded.bytes_down, "
                "seconds = seconds + excluded.seconds",
                (round, client, kind, up, down, seconds, self.id),
            )

    def add_tasks(self, rows: Collection[TaskRow]) -> None:
        # The commit is durable, so that no number is ever given to two tasks.
        with self.database.transaction(durable=True) as sql:
            self._write_tasks(sql, rows)
            last_task = max(row.task.number for row in rows)
            sql.execute("UPDATE states SET last_task = max(last_task, ?) WHERE run = ?", (last_task, self.id))

    def add_result(self, round: int, row: TaskRow, report: TaskReport, update: bytes | None) -> None:
        with self.database.transaction() as sql:
            sql.execute(
                "UPDATE tasks SET report = ?, has_failed = ?, weights = ?, seconds = ? "
                "WHERE run = ? AND client = ?",
                (
                    report.encode(),
                    isinstance(report.result, Failure),
                    update,
                    row.seconds,
                    self.id,
                    row.client,
                ),
            )
            sql.execute(
                "INSERT INTO reports VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "seconds = seconds + excluded.seconds, bytes = excluded.bytes",
                (self.id, round, row.client, report.seconds, sum(report.bytes)),
            )

    def commit(
        self,
        snapshot: Snapshot,
        blobs: Mapping[str, bytes],
        feeders: Collection[FeederLoad],
        logs: Sequence[RoundLog],
    ) -> None:
        run, phase, rows, last_task = snapshot
        needed = {hash[:SHORT_HASH] for hash in run.blobs() | (phase.blobs() if phase else set())}
        needed |= {hash for row in rows for hash in row.task.downloads().values()}
        # The commit is durable, since the next tasks make clients delete the state they saved earlier.
        with self.database.transaction(durable=True) as sql:
            self._write_state(sql, run, phase, last_task)
            self._write_clients(sql, run.clients.changed)
            sql.execute("DELETE FROM tasks WHERE run = ?", (self.id,))
            self._write_tasks(sql, rows)
            sql.executemany(
                "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", [(self.id, *blob) for blob in blobs.items()]
            )
            held = sql.execute("SELECT run, hash FROM blobs WHERE run = ?", (self.id,)).fetchall()
            unused = [row for row in held if row[1][:SHORT_HASH] not in needed]
            sql.executemany("DELETE FROM blobs WHERE run = ? AND hash = ?", unused)
            loads = [(self.id, load.name, load.encode()) for load in feeders]
            sql.executemany(f"REPLACE INTO feeders VALUES ({_SCOPE}, ?, ?)", loads)
            sql.executemany(
                "INSERT INTO rounds VALUES (?, ?, ?)", [(self.id, log.round, log.encode()) for log in logs]
            )
            if not phase:
                sql.execute("UPDATE runs SET status = 'complete' WHERE id = ?", (self.id,))

    def stop(
        self, reason: str, *, can_resume: bool, keep_results: bool, traceback: Traceback | None = None
    ) -> None:
        with self.database.transaction(durable=True) as sql:
            sql.execute("DELETE FROM tasks WHERE run = ? AND NOT ?", (self.id, keep_results))
            sql.execute("UPDATE tasks SET deadline = ? WHERE run = ? AND report IS NULL", (PAUSED, self.id))
            sql.execute(
                "UPDATE runs SET status = 'stopped', error = ?, can_resume = ?, traceback = ? WHERE id = ?",
                (reason, can_resume, traceback and json.dumps(traceback), self.id),
            )

    def _write_state(
        self, sql: sqlite3.Connection, run: BaseRun, phase: AnyPhase | None, last_task: int
    ) -> None:
        training = _encode(run.feeders) if isinstance(run, ForecastJob) else None
        if isinstance(run, Run):
            training = _encode(run.training)
            if self.database.query("SELECT 1 FROM states WHERE run = ? AND training IS NULL", self.id):
                sql.execute("UPDATE setups SET setup = ? WHERE run = ?", (_encode(run.setup), self.id))
        sql.execute(
            "REPLACE INTO states VALUES (?, ?, ?, ?, ?)",
            (self.id, training, phase and phase.name, phase and _encode(phase), last_task),
        )

    def _write_clients(self, sql: sqlite3.Connection, rows: Mapping[str, ClientRow]) -> None:
        values = ((self.id, client, _encode(row)) for client, row in rows.items())
        sql.executemany("REPLACE INTO clients VALUES (?, ?, ?)", values)

    def _write_tasks(self, sql: sqlite3.Connection, rows: Collection[TaskRow]) -> None:
        values = ((self.id, row.client, row.task.number, row.task.encode(), row.deadline) for row in rows)
        sql.executemany(
            "REPLACE INTO tasks (run, client, number, task, deadline) VALUES (?, ?, ?, ?, ?)", values
        )


def _task_row(client: str, body: bytes, deadline: float, report: bytes | None, seconds: float) -> TaskRow:
    task = decode_task(body)
    result = report_type(task.result_type).model_validate_json(report).result if report else None
    return TaskRow(client, task, deadline, result, seconds)


def _encode(value: object) -> bytes:
    kind: type = type(value)
    return _adapter(kind).dump_json(value, exclude_none=True)


def _decode(kind: type[StoredT], body: bytes) -> StoredT:
    key: type = kind
    value: StoredT = _adapter(key).validate_json(body)
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
