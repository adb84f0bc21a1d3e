"""The REST API. Each route says who may call it and what it carries; `app` and `openapi` read that.

A library such as spectree would change the byte counts. It takes JSON only with a Content-Type header, which
adds 32 bytes to every report, and it reads a body before `Call` has applied the client's simulated link.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from flask import Response

from fedload.basics import Document
from fedload.federation.record import RunRecord
from fedload.protocol.envelope import Envelope
from fedload.protocol.message import Kind, split_message
from fedload.protocol.operator import (
    Fleet,
    LivePage,
    Overview,
    Progress,
    RunHeader,
    RunList,
    Submission,
)
from fedload.protocol.results import Registration, Welcome, report_type
from fedload.protocol.schedule import DayList, FeederList, Schedule, ScheduleList, ScheduleRequest
from fedload.protocol.task_list import TASKS, any_task
from fedload.protocol.tasks import Task
from fedload.transport import MAX_WAIT_SECONDS
from fedload_server.call import MAX_CLIENT_BYTES, Call, parse
from fedload_server.live_page import live_page_response

FOLLOW_SECONDS = 2

ANYONE = ()
OPERATOR = ("operator",)
VIEWER = ("viewer",)
CLIENTS = ("train", "test")
TRAINERS = ("train",)

AnyTask = any_task()
AnyReport = report_type(*(task.result_type for task in TASKS))


class CallAgain(NamedTuple):
    """There is no task, and the client should ask again after so many seconds."""

    seconds: int


TaskReply: TypeAlias = Task | bytes | CallAgain | None
ResponseBody: TypeAlias = Document | Response | TaskReply


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    roles: tuple[str, ...]
    takes: Any  # a Document, bytes, or None
    gives: Any  # a Document, bytes, None, or a Response for a page
    kind: Kind | None  # the kind of traffic that the route's bytes count as
    query: tuple[str, ...]  # the names of its query parameters, which are optional whole numbers
    handler: Callable[..., ResponseBody]


ROUTES: list[Route] = []
HandlerT = TypeVar("HandlerT", bound=Callable[..., ResponseBody])


def route(
    method: str,
    path: str,
    roles: tuple[str, ...],
    *,
    takes: Any = None,
    gives: Any = None,
    kind: Kind | None = None,
    query: tuple[str, ...] = (),
) -> Callable[[HandlerT], HandlerT]:
    def add(handler: HandlerT) -> HandlerT:
        ROUTES.append(Route(method, f"/v1{path}", roles, takes, gives, kind, query, handler))
        return handler

    return add


class Health(Document):
    status: Literal["ok"] = "ok"


@route("GET", "/health", ANYONE, gives=Health)
def health(call: Call) -> Health:
    """Whether the server is up."""
    return Health()


@route("POST", "/live", OPERATOR, gives=LivePage)
def link_live_page(call: Call) -> LivePage:
    """The live page's path, with a new read-only token. The previous token stops working."""
    return LivePage(path=f"/v1/live/{call.operator.new_viewer_token()}")


@route("GET", "/live/<token>", VIEWER, gives=Response)
def live_page(call: Call) -> Response:
    """The live page. A browser's address bar sends no header, so its token is in the path."""
    return live_page_response()


@route("GET", "/overview", OPERATOR + VIEWER, gives=Overview)
def overview(call: Call) -> Overview:
    """Each client's state, and every run."""
    return call.operator.overview()


@route("GET", "/clients", OPERATOR, gives=Fleet)
def list_clients(call: Call) -> Fleet:
    """The enrolled clients, and what each registered."""
    return call.operator.fleet()


@route("POST", "/runs", OPERATOR, takes=Submission, gives=RunHeader)
def submit_run(call: Call) -> RunHeader:
    """Queue an experiment on all enrolled clients."""
    return call.operator.submit(call.document(Submission))


@route("GET", "/runs", OPERATOR, gives=RunList)
def list_runs(call: Call) -> RunList:
    """Every run, the oldest first."""
    return RunList(runs=call.operator.runs())


@route("GET", "/runs/<run>", OPERATOR + VIEWER, gives=Progress, query=("after", "revision"))
def follow_run(call: Call, run: str, after: int = 0, revision: int = -1) -> Progress:
    """Progress and the rounds past `after`. Given the latest `revision`, waits for a change."""
    return call.operator.progress(run, after, revision, FOLLOW_SECONDS)


@route("POST", "/runs/<run>/stop", OPERATOR, query=("failed",))
def stop_run(call: Call, run: str, failed: int = 0) -> None:
    """Stop a queued or running run, which can then be resumed. `failed=1` says that nobody asked for it."""
    call.operator.stop(run, bool(failed))


@route("POST", "/runs/<run>/resume", OPERATOR, gives=RunHeader)
def resume_run(call: Call, run: str) -> RunHeader:
    """Queue a stopped run again."""
    return call.operator.resume(run)


@route("POST", "/runs/<run>/cancel", OPERATOR)
def cancel_run(call: Call, run: str) -> None:
    """End a run for good."""
    call.operator.cancel(run)


@route("GET", "/runs/<run>/record", OPERATOR, gives=RunRecord)
def get_record(call: Call, run: str) -> RunRecord:
    """Settings, rounds, scores and traffic."""
    return call.operator.record(run)


@route("GET", "/runs/<run>/plan", OPERATOR, gives=bytes)
def get_run_plan(call: Call, run: str) -> bytes:
    """The run's plan."""
    return call.operator.latest(run, "plan")


@route("GET", "/runs/<run>/model", OPERATOR, gives=bytes)
def get_run_model(call: Call, run: str) -> bytes:
    """The run's latest global model."""
    return call.operator.latest(run, "model")


@route("POST", "/schedules", OPERATOR, takes=ScheduleRequest, gives=Schedule)
def create_schedule(call: Call) -> Schedule:
    """Forecast each day, and retrain every so often, on all enrolled clients."""
    return call.operator.schedules.create(call.document(ScheduleRequest))


@route("GET", "/schedules", OPERATOR, gives=ScheduleList)
def list_schedules(call: Call) -> ScheduleList:
    """Every schedule with its latest trainings, the oldest first."""
    return ScheduleList(schedules=call.operator.schedules.all())


@route("GET", "/schedules/<schedule>/days", OPERATOR, gives=DayList, query=("count",))
def list_days(call: Call, schedule: str, count: int = 7) -> DayList:
    """What happened on each of the last `count` days, with the feeders' forecasts."""
    return call.operator.schedules.days(schedule, count)


@route("GET", "/schedules/<schedule>/feeders", OPERATOR + VIEWER, gives=FeederList)
def list_feeders(call: Call, schedule: str) -> FeederList:
    """Each feeder's latest forecast, and its errors over the last four weeks."""
    return call.operator.schedules.feeders(schedule)


@route("POST", "/schedules/<schedule>/restore", OPERATOR, gives=Schedule)
def restore_model(call: Call, schedule: str) -> Schedule:
    """Swap the model in use with the one before it."""
    return call.operator.schedules.restore(schedule)


@route("POST", "/schedules/<schedule>/end", OPERATOR, gives=Schedule)
def end_schedule(call: Call, schedule: str) -> Schedule:
    """End a schedule for good. Its logs and its last models stay."""
    return call.operator.schedules.end(schedule)


@route("PUT", "/registration", CLIENTS, takes=Registration, gives=Welcome, kind="polling")
def register(call: Call) -> Welcome:
    """Register the client's version and data hash. The response gives the token's name and role."""
    call.clients.register(call.caller.name, call.document(Registration))
    # With no run open, these bytes stay on the counter and are charged to the run of the first task.
    if not call.account:
        call.kind = None
    return Welcome.model_validate({"client": call.caller.name, "role": call.caller.role})


@route("GET", "/task", CLIENTS, gives=AnyTask, kind="polling", query=("wait",))
def next_task(call: Call, wait: int = 0) -> TaskReply:
    """The client's open task. It may `wait` up to 3,600 seconds for one. With no task, the status is 204."""
    client = call.caller.name
    call.clients.require_registration(client)
    task = call.clients.next_task(client, min(wait, MAX_WAIT_SECONDS))
    call.charge_answer_to_open_run()
    if isinstance(task, Envelope):
        body, call.attached = task.encode()
        return body
    return task or (CallAgain(seconds) if (seconds := call.clients.next_call(client)) else None)


@route("GET", "/plans/<hash>", CLIENTS, gives=bytes, kind="plan")
def download_plan(call: Call, hash: str) -> bytes:
    """The plan that the client's task names."""
    return call.clients.download(call.caller.name, "plan", hash)


@route("GET", "/models/<hash>", CLIENTS, gives=bytes, kind="model")
def download_model(call: Call, hash: str) -> bytes:
    """The model that the client's task names."""
    return call.clients.download(call.caller.name, "model", hash)


@route("GET", "/models/<hash>/from/<held>", CLIENTS, gives=bytes, kind="model")
def download_coded_model(call: Call, hash: str, held: str) -> bytes:
    """The task's model, encoded by the run's codecs as patches to the `held` model, which may be `none`."""
    return call.clients.download(call.caller.name, "model", hash, held)


@route("PUT", "/tasks/<task>/update", TRAINERS, takes=bytes, gives=AnyTask, kind="metrics", query=("wait",))
def upload_update(call: Call, task: str, wait: int = 0) -> TaskReply:
    """Upload a train task's JSON report, a line break and the weights. With `wait`, get the next task."""
    client = call.caller.name
    call.clients.require_registration(client)
    opened = call.clients.open_task(client, task)  # The task is checked before any of the update is read.
    body = call.body(MAX_CLIENT_BYTES + call.clients.most_update_bytes())
    report, update = split_message(body, MAX_CLIENT_BYTES, has_update=True)
    call.charge(len(update))
    call.clients.accept(client, opened, parse(report_type(opened.result_type), report), update)
    return next_task(call, wait) if wait else None


@route(
    "PUT", "/tasks/<task>/report", CLIENTS, takes=AnyReport, gives=AnyTask, kind="metrics", query=("wait",)
)
def upload_report(call: Call, task: str, wait: int = 0) -> TaskReply:
    """Upload a result that has no weights, or a failure. With `wait`, get the next task."""
    client = call.caller.name
    call.clients.require_registration(client)
    opened = call.clients.open_task(client, task)
    report, rest = split_message(call.body(MAX_CLIENT_BYTES), MAX_CLIENT_BYTES, has_update=False)
    call.charge()
    call.clients.accept(client, opened, parse(report_type(opened.result_type), report), rest or None)
    return next_task(call, wait) if wait else None
