"""A simulation's time."""

import struct

from fedload.federation.clock import Clock
from fedload_server.database import Database

_TIMES = struct.Struct("<dd")


class VirtualClock(Clock):
    """Simulated time, which only transfers, delays and deadlines advance. It is stored with the run.

    Computing time depends on the machine, so it never makes a client late. It only lengthens a round in
    the log.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        stored = database.query("SELECT state FROM simulated WHERE name = 'clock'")
        # The second time is that of the open step's last arrival, which the clock reaches as the step ends.
        self._now, self._last_arrival = map(float, _TIMES.unpack(stored[0][0]) if stored else (0, 0))
        self._computing = 0.0  # the seconds that computing has added to the closed steps
        self._last_answer = 0.0  # when the open step's last result would arrive if computing time counted

    def now(self) -> float:
        return self._now

    def elapsed(self) -> float:
        return max(self._now, self._last_answer) + self._computing

    def advance_to(self, time: float) -> None:
        self._now = max(self._now, time)

    def note_arrival(self, time: float, computing: float) -> None:
        self._last_arrival = max(self._last_arrival, time)
        self._last_answer = max(self._last_answer, time + computing)

    def end_step(self) -> None:
        self.advance_to(self._last_arrival)
        self._computing, self._last_answer = self.elapsed() - self._now, self._now
        self.save()

    def save(self) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                "REPLACE INTO simulated VALUES ('clock', ?)", (_TIMES.pack(self._now, self._last_arrival),)
            )
