"""A simulation's time."""

from fedload.federation.clock import Clock
from fedload_server.database import Database


class VirtualClock(Clock):
    """Simulated time, which only transfers, delays and deadlines advance. It is stored with the run.

    Computing time depends on the machine, so it never makes a client late. It only lengthens a round in
    the log.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        stored = database.query("SELECT state FROM simulated WHERE name = 'clock'")
        self._now = float(stored[0][0]) if stored else 0.0
        self._computing = 0.0  # the seconds that computing has added to the closed steps
        self._last_answer = 0.0  # when the open step's last result would arrive if computing time counted

    def now(self) -> float:
        return self._now

    def elapsed(self) -> float:
        return max(self._now, self._last_answer) + self._computing

    def advance_to(self, time: float, computing: float = 0) -> None:
        self._now = max(self._now, time)
        self._last_answer = max(self._last_answer, time + computing)

    def end_step(self) -> None:
        self._computing, self._last_answer = self.elapsed() - self._now, self._now

    def save(self) -> None:
        with self._database.transaction() as sql:
            sql.execute("REPLACE INTO simulated VALUES ('clock', ?)", (self._now,))
