"""A simulation's time."""

import struct

from fedload.federation.clock import Clock
from fedload_server.database import Database

_TIMES = struct.Struct("<dd")
_NAMES = "clock", "modeled"


class VirtualClock(Clock):
    """Simulated time, which only transfers, delays and deadlines advance. It is stored with the run.

    Computing time depends on the machine, so it never makes a client late. It only lengthens a round in
    the log. `simulated` counts computing by a model instead, so it is the same on every machine.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        stored = dict(database.query("SELECT name, state FROM simulated WHERE name IN (?, ?)", *_NAMES))
        clock, modeled = (map(float, _TIMES.unpack(stored.get(name, bytes(_TIMES.size)))) for name in _NAMES)
        # The second time is that of the open step's last arrival, which the clock reaches as the step ends.
        self._now, self._last_arrival = clock
        self._modeled, self._last_modeled = modeled  # These are like the next two, by the model.
        self._computing = 0.0  # the seconds that computing has added to the closed steps
        self._last_answer = 0.0  # when the open step's last result would arrive if computing time counted

    def now(self) -> float:
        return self._now

    def elapsed(self) -> float:
        return max(self._now, self._last_answer) + self._computing

    def simulated(self) -> float:
        return self._now + self._modeled

    def advance_to(self, time: float) -> None:
        self._now = max(self._now, time)

    def note_arrival(self, time: float, computing: float, modeled: float) -> None:
        """`time` leaves out the seconds of computing, which are given as measured and by the model."""
        self._last_modeled = max(self._last_modeled, time + modeled)
        self._last_arrival = max(self._last_arrival, time)
        self._last_answer = max(self._last_answer, time + computing)

    def end_step(self) -> None:
        self.advance_to(self._last_arrival)
        self._modeled, self._last_modeled = self._modeled + max(self._last_modeled - self._now, 0), self._now
        self._computing, self._last_answer = self.elapsed() - self._now, self._now
        self.save()

    def save(self) -> None:
        with self._database.transaction() as sql:
            states = (
                _TIMES.pack(self._now, self._last_arrival),
                _TIMES.pack(self._modeled, self._last_modeled),
            )
            sql.executemany("REPLACE INTO simulated VALUES (?, ?)", zip(_NAMES, states, strict=True))
