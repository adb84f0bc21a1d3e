"""Schedules and the logs of their days, in SQLite."""

from datetime import date

from fedload.protocol.schedule import DayLog, Schedule
from fedload_server.database import Database
from fedload_server.refusals import NotFoundError


class ScheduleStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> tuple[Schedule, ...]:
        rows = self._database.query("SELECT state FROM schedules ORDER BY number")
        return tuple(Schedule.model_validate_json(state) for (state,) in rows)

    def active(self) -> Schedule | None:
        rows = self._database.query("SELECT state FROM schedules WHERE is_active")
        return Schedule.model_validate_json(rows[0][0]) if rows else None

    def find(self, id: str) -> Schedule | None:
        rows = self._database.query("SELECT state FROM schedules WHERE id = ?", id)
        return Schedule.model_validate_json(rows[0][0]) if rows else None

    def get(self, id: str) -> Schedule:
        if not (schedule := self.find(id)):
            raise NotFoundError("The server has no such schedule.")
        return schedule

    def save(self, schedule: Schedule) -> None:
        with self._database.transaction(durable=True) as sql:
            sql.execute(
                "INSERT INTO schedules (id, is_active, state) VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET is_active = excluded.is_active, state = excluded.state",
                (schedule.id, schedule.status == "active", schedule.encode()),
            )

    def add_day(self, id: str, log: DayLog, keep: int) -> None:
        """Only the `keep` latest logs stay."""
        with self._database.transaction() as sql:
            sql.execute("REPLACE INTO days VALUES (?, ?, ?)", (id, str(log.day), log.encode()))
            sql.execute(
                "DELETE FROM days WHERE rowid IN "
                "(SELECT rowid FROM days WHERE schedule = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (id, keep),
            )

    def days(self, id: str, count: int) -> list[DayLog]:
        """The latest logs, the oldest first."""
        rows = self._database.query(
            "SELECT log FROM days WHERE schedule = ? ORDER BY rowid DESC LIMIT ?", id, count
        )
        return [DayLog.model_validate_json(log) for (log,) in reversed(rows)]

    def has_day(self, id: str, day: date) -> bool:
        return bool(self._database.query("SELECT 1 FROM days WHERE schedule = ? AND day = ?", id, str(day)))
