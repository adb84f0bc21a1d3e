"""What the operator may ask of the server's schedules."""

from collections import Counter

from fedload.feeders.scoring import recent_errors
from fedload.protocol.schedule import (
    DayList,
    FeederList,
    FeederStatus,
    RecentErrors,
    Schedule,
    ScheduleRequest,
)
from fedload.series.times import parse_timezone
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError

ERROR_DAYS = 28


class ScheduleService:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._scheduler = coordinator, coordinator.scheduler
        self._schedules = coordinator.scheduler.schedules

    def create(self, request: ScheduleRequest) -> Schedule:
        coordinator = self._coordinator
        with coordinator.lock:
            if request.id and (known := self._schedules.find(request.id)):
                return known
            zones = Counter(each.timezone for each in coordinator.registrations.values() if each.timezone)
            if not zones:
                raise ConflictError("No client is connected, so the fleet's time zone is not known.")
            [(zone, _)] = zones.most_common(1)
            try:
                parse_timezone(zone)
            except ValueError:
                raise ConflictError("Most of the clients name a time zone that does not exist.") from None
            return self._scheduler.create(request, zone, coordinator.clock.calendar())

    def all(self) -> tuple[Schedule, ...]:
        return self._schedules.all()

    def end(self, id: str) -> Schedule:
        with self._coordinator.lock:
            schedule = self._scheduler.end(id)
            self._coordinator.open_next_runs()
            return schedule

    def restore(self, id: str) -> Schedule:
        with self._coordinator.lock:
            schedule = self._scheduler.restore(id)
            self._coordinator.open_next_runs()
            return schedule

    def days(self, id: str, count: int) -> DayList:
        return DayList(days=tuple(self._schedules.days(self._schedules.get(id).id, count)))

    def feeders(self, id: str) -> FeederList:
        days = self.days(id, ERROR_DAYS + 2).days
        problems = days[-1].feeders.problems if days else {}
        forecasts = [each for day in days for each in day.feeders.forecasts]
        scope, statuses = self._coordinator.admission.feeder_scope(id), []
        for name in sorted({each.feeder for each in forecasts} | set(problems)):
            own, load = (
                [each for each in forecasts if each.feeder == name],
                self._coordinator.store.feeder(scope, name),
            )
            errors = recent_errors(own, load) if load else None
            statuses.append(
                FeederStatus(
                    feeder=name,
                    forecast=own[-1] if own else None,
                    problem=problems.get(name),
                    recent_errors=errors and RecentErrors(**errors._asdict()),
                )
            )
        return FeederList(feeders=tuple(statuses))
