"""The list of runs in SQLite: their queue, their status, and what the operator may read of each."""

import json
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice
from typing import Literal, TypeAlias

from fedload.federation.engine import Engine
from fedload.federation.masking import notices_of
from fedload.federation.record import RunRecord, state_of
from fedload.federation.state import ForecastJob, OpeningRun, Run
from fedload.feeders.load import FeederLoad
from fedload.protocol.operator import MAX_NAMED, Artifact, Origin, Progress, RunHeader, Status, TrafficRow
from fedload.protocol.plan import Recipe, as_xz
from fedload.protocol.round_log import RoundLog
from fedload.protocol.schedule import Traffic
from fedload_server.database import Database
from fedload_server.refusals import NotFoundError
from fedload_server.run_store import SqlRunStore

RunKind: TypeAlias = Literal["run", "forecast"]

_HEADERS = "SELECT preset, folder, id, status, error, can_resume, submitted, traceback FROM runs"


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, run: str) -> SqlRunStore:
        return SqlRunStore(self._database, run)

    def add_run(
        self,
        run: OpeningRun,
        first_weights: bytes,
        recipe: Recipe | None = None,
        scope: str | None = None,
        origin: Origin | None = None,
    ) -> None:
        """`recipe` is that of the run which trained the first weights. `scope` names its feeders' sums."""
        with self._database.transaction(durable=True) as sql:
            self._queue(run.id, "run", scope or run.id)
            if origin:
                sql.execute(
                    "UPDATE runs SET preset = ?, folder = ? WHERE id = ?",
                    (origin.preset, origin.folder, run.id),
                )
            self.of(run.id).create(run, first_weights, recipe.encode() if recipe else b"")

    def add_job(self, job: ForecastJob, blobs: Collection[bytes], scope: str) -> None:
        with self._database.transaction(durable=True):
            self._queue(job.id, "forecast", scope)
            self.of(job.id).create_job(job, blobs)

    def delete(self, run: str) -> None:
        with self._database.transaction() as sql:
            for table in "setups", "states", "clients", "tasks", "blobs", "rounds", "traffic", "reports":
                sql.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
            sql.execute("DELETE FROM runs WHERE id = ?", (run,))

    def start_next_run(self, kind: RunKind = "run") -> str | None:
        """The run that was under way before a restart, or else the oldest in the queue."""
        rows = self._database.query(
            "SELECT id, status FROM runs WHERE status IN ('queued', 'running') AND kind = ? "
            "ORDER BY status = 'queued', number LIMIT 1",
            kind,
        )
        if not rows:
            return None
        [(run, status)] = rows
        if status == "queued":
            with self._database.transaction() as sql:
                sql.execute("UPDATE runs SET status = 'running' WHERE id = ?", (run,))
        return str(run)

    def end(self, run: str, status: Status, reason: str) -> None:
        with self._database.transaction(durable=True) as sql:
            sql.execute(
                "UPDATE runs SET status = ?, error = ?, can_resume = 1 WHERE id = ?", (status, reason, run)
            )

    def queue_again(self, run: str) -> None:
        """The open step keeps its results, and the clients that failed at it are asked again."""
        with self._database.transaction() as sql:
            sql.execute(
                "UPDATE runs SET status = 'queued', error = NULL, traceback = NULL, can_resume = 1 "
                "WHERE id = ?",
                (run,),
            )
            sql.execute("DELETE FROM tasks WHERE run = ? AND has_failed", (run,))

    def has(self, run: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM runs WHERE id = ?", run))

    def is_running(self, run: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM runs WHERE id = ? AND status = 'running'", run))

    def traffic_of(self, run: str) -> Traffic:
        [(up, down)] = self._database.query(
            "SELECT sum(bytes_up), sum(bytes_down) FROM traffic WHERE run = ?", run
        )
        return Traffic(up=up or 0, down=down or 0)

    def feeder(self, scope: str, name: str) -> FeederLoad | None:
        rows = self._database.query("SELECT load FROM feeders WHERE scope = ? AND name = ?", scope, name)
        return FeederLoad.model_validate_json(rows[0][0]) if rows else None

    def headers(self) -> tuple[RunHeader, ...]:
        """Daily jobs are left out. Their schedule has a log of them."""
        return tuple(map(_header, self._database.query(f"{_HEADERS} WHERE kind = 'run' ORDER BY number")))

    def header(self, run: str) -> RunHeader:
        if not (rows := self._database.query(f"{_HEADERS} WHERE id = ?", run)):
            raise NotFoundError("The server has no such run.")
        return _header(rows[0])

    def progress(
        self, run: str, after: int, engine: Engine | None, revision: int = 0, trouble: str | None = None
    ) -> Progress:
        """A run's progress and its rounds past `after`. `engine` may be driving a different run."""
        header, rounds = self.header(run), self._rounds(run, after)
        if not engine or header.has_ended or engine.run.id != run:
            ahead = engine.run.id if engine and not header.has_ended else None
            return Progress(
                run=header, revision=revision, trouble=trouble, rounds=rounds, queued_behind=ahead
            )
        return Progress(
            run=header,
            revision=revision,
            trouble=trouble,
            rounds=rounds,
            ignored=notices_of(engine.run) if isinstance(engine.run, Run) else (),
            stage=engine.phase.name,
            round=engine.run.round,
            planned_rounds=engine.run.experiment.training.rounds,
            seconds_left=int(engine.seconds_left()),
            tasks=engine.task_count,
            waiting=len(engine.open_rows),
            waiting_for=tuple(islice(engine.open_rows, MAX_NAMED)),
        )

    def record(self, run: str) -> RunRecord:
        header, snapshot = self.header(run), (store := self.of(run)).load()
        has_feeders = snapshot.run.experiment.feeders.enabled
        reported = self._database.query(
            "SELECT client, max(bytes) FROM reports WHERE run = ? GROUP BY client", run
        )
        return RunRecord(
            run=header,
            state=state_of(snapshot.run, snapshot.phase.name if snapshot.phase else "done"),
            rounds=self._rounds(run),
            traffic=self._traffic(run),
            reported=dict(reported),
            feeders=tuple(filter(None, map(store.feeder, store.feeder_names() if has_feeders else ()))),
        )

    def latest(self, run: str, artifact: Artifact) -> bytes:
        store = self.of(self.header(run).id)
        if not isinstance(state := store.load().run, Run):
            raise NotFoundError(f"That run has no {artifact} yet.")
        return as_xz(store.blob(state.setup.plan)) if artifact == "plan" else store.blob(state.training.model)

    def _queue(self, id: str, kind: RunKind, scope: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._database.transaction() as sql:
            sql.execute(
                "INSERT INTO runs (id, submitted, status, kind, scope) VALUES (?, ?, 'queued', ?, ?)",
                (id, now, kind, scope),
            )

    def _rounds(self, run: str, after: int = 0) -> tuple[RoundLog, ...]:
        rows = self._database.query(
            "SELECT log FROM rounds WHERE run = ? AND round > ? ORDER BY round", run, after
        )
        return tuple(RoundLog.model_validate_json(log) for (log,) in rows)

    def _traffic(self, run: str) -> tuple[TrafficRow, ...]:
        fields = list(TrafficRow.model_fields)
        rows = self._database.query(
            f"SELECT {', '.join(fields)} FROM traffic WHERE run = ? ORDER BY round, client, kind", run
        )
        return tuple(TrafficRow(**dict(zip(fields, row, strict=True))) for row in rows)


def _header(row: tuple[str, ...]) -> RunHeader:
    fields = dict(zip(RunHeader.model_fields, row, strict=True))
    return RunHeader.model_validate(fields | {"traceback": json.loads(fields["traceback"] or "null")})
