"""A simulation's network. It counts the bodies that HTTP would carry, and computes their time on a link."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fedload.client.downloads import missing_downloads
from fedload.client.outcome import Outcome
from fedload.errors import DamagedFileError
from fedload.federation.engine import Engine
from fedload.federation.step import TaskRow
from fedload.protocol.message import Kind
from fedload.protocol.results import Trained
from fedload.protocol.tasks import Blob, Downloads, kind_of
from fedload_server.database import Database
from fedload_server.run_store import SqlRunStore


@dataclass
class Line:
    """One client's connection. It is stored with the run, so a resumed run counts nothing twice."""

    held: dict[Blob, str] = field(default_factory=dict)  # the hash of the last download of each kind
    up: int = 0
    down: int = 0
    busy: float = 0.0  # the virtual time at which its last transfer ends
    task: tuple[str, float] | None = None  # the id and the deadline of the last task that was sent to it
    # The byte counts in the client's report, once it has answered that task.
    reported: tuple[int, int] | None = None
    run: str | None = None  # the run that `held` belongs to
    held_before: dict[str, dict[Blob, str]] = field(default_factory=dict)  # by run, the oldest first

    def switch_to(self, run: str) -> None:
        """A device keeps the downloads of its last few runs apart."""
        if self.run not in (None, run):
            kept = self.held_before | {self.run or "": self.held}
            self.held = kept.pop(run, {})
            self.held_before = dict(list(kept.items())[-2:])
        self.run = run


_LINE = TypeAdapter(Line)
_USUAL_SECONDS = 0.123
_PREFIX = "line/"


class SimulatedNetwork:
    def __init__(self, engine: Engine, store: SqlRunStore) -> None:
        self._engine, self._store = engine, store
        self._links = engine.run.experiment.links.assign(engine.run.clients)
        # The last body of each kind is cached, since most tasks name the same one.
        self._bodies: dict[Blob, tuple[str, bytes]] = {}
        rows = store.database.query("SELECT name, state FROM simulated WHERE name LIKE ?", f"{_PREFIX}%")
        try:
            self.lines = {name.removeprefix(_PREFIX): _LINE.validate_json(state) for name, state in rows}
        except ValidationError:
            raise DamagedFileError(store.database.path) from None

    def send_task(self, row: TaskRow, now: float) -> Line:
        """Carries a task and its downloads. A transfer that begins before the deadline runs to its end."""
        client, task = row.client, row.task
        line = self.lines.setdefault(client, Line())
        if line.task == (task.id, row.deadline):
            return line
        line.task, line.reported, line.busy = (task.id, row.deadline), None, max(line.busy, now)
        if task.downloads():
            line.switch_to(task.downloads_of)
        if line.busy < row.deadline:
            envelope = self._engine.envelope(client, task)
            body, sizes = envelope.encode()
            self._transfer(client, "polling", down=len(body) - sizes.total())
            for kind, size in sizes.items():
                self._transfer(client, kind, down=size, legs=0)
            line.held |= {blob: task.downloads()[blob] for blob in envelope.attached}
        for blob, hash, base in missing_downloads(
            task, line.held, lambda: self._engine.run.experiment.codecs
        ):
            if line.busy < row.deadline:
                body = self._engine.download(client, hash, base) if base else self._body(blob, hash)
                self._transfer(client, kind_of(blob), down=len(body), legs=2)
                line.held[blob] = hash
        _save(self._store.database, client, line)
        return line

    def downloads(self, row: TaskRow) -> Downloads:
        """What the client holds once it has decoded its downloads."""
        return {blob: self._body(blob, hash) for blob, hash in row.task.downloads().items()}

    def send_result(self, client: str, outcome: Outcome) -> tuple[int, int]:
        """Carries a result to the server. Returns the byte counts that its report holds."""
        line, update = self.lines[client], len(outcome.update or b"")
        line.reported = line.up, line.down
        self._transfer(client, "metrics", up=len(_untimed(outcome).message(line.reported).body) - update)
        if update:
            self._transfer(client, "update", up=update, legs=0)
        _save(self._store.database, client, line)
        return line.reported

    def _body(self, blob: Blob, hash: str) -> bytes:
        if self._bodies.get(blob, ("",))[0] != hash:
            self._bodies[blob] = hash, self._store.blob(hash)
        return self._bodies[blob][1]

    def _transfer(self, client: str, kind: Kind, up: int = 0, down: int = 0, legs: int = 1) -> None:
        """Counts a transfer. A leg is a one-way trip, so a download has two: request and reply."""
        line, seconds = self.lines[client], 0.0
        if link := self._links.get(client):
            seconds = link.streaming_seconds(up, link.up) + link.streaming_seconds(down, link.down)
            seconds += legs * link.latency / 2
        self._store.charge(self._engine.run.round, client, kind, up, down, seconds)
        line.up, line.down, line.busy = line.up + up, line.down + down, line.busy + seconds


def _untimed(outcome: Outcome) -> Outcome:
    """A measured time has more or fewer digits from run to run. That must not decide who comes first."""
    result = outcome.result
    if isinstance(result, Trained) and result.shap_seconds is not None:
        result = result.model_copy(update={"shap_seconds": _USUAL_SECONDS})
    return outcome._replace(result=result, seconds=_USUAL_SECONDS)


def migrate_lines(file: Path, database: Database) -> None:
    """Moves each client's `Line` into the store, from the file where format 1 of the run folder has it."""
    if not file.exists():
        return
    try:
        lines = TypeAdapter(dict[str, Line]).validate_json(file.read_bytes())
    except ValidationError:
        advice = "Restore it, or remove it. The clients then download the plan and the model again."
        raise DamagedFileError(file, advice) from None
    with database.transaction(durable=True):
        for client, line in lines.items():
            _save(database, client, line)
    file.unlink()


def _save(database: Database, client: str, line: Line) -> None:
    with database.transaction() as sql:
        sql.execute("REPLACE INTO simulated VALUES (?, ?)", (_PREFIX + client, _LINE.dump_json(line)))
