"""Making the request for a schedule on a standing server."""

import secrets
from collections.abc import Callable
from datetime import date

from fedload.experiment.schema import Experiment
from fedload.protocol.schedule import ScheduleRequest
from fedload_lab.backends.operator import Operator
from fedload_lab.backends.pilot import study_on_fleet
from fedload_server.scheduler import for_daily_use, require_whole_days


def request_for(
    operator: Operator, experiment: Experiment, retrain: str, start: date | None, say: Callable[[str], None]
) -> ScheduleRequest:
    require_whole_days(retrain)
    study = study_on_fleet(for_daily_use(experiment), operator.fleet(patience=3), "", say)
    return ScheduleRequest(id=secrets.token_hex(4), experiment=study.experiment, retrain=retrain, start=start)
