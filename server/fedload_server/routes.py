"""The REST API. Each route says who may call it and what it carries; `app` and `openapi` read that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from flask import Request

from fedload.basics import Document
from fedload.errors import FedloadError
from fedload.wire import LONG_POLL_SECONDS
from fedload.wire.operator import Fleet, Progress, RunHeader, RunList, RunRecord, Submission
from fedload.wire.reports import Registration, Report
from fedload.wire.tasks import PollAnswer, Task, Wait
from fedload.wire.traffic import Kind
from fedload_server.coordinator import Coordinator

EXCHANGE = "fedload.exchange"  # where a request's WSGI environ says whom to charge
FOLLOW_SECONDS = 5

ANYONE = ()
OPERATOR = ("operator",)
CLIENTS = ("train", "test")
TRAINERS = ("train",)


@dataclass(frozen=True)
class Call:
    coordinator: Coordinator
    request: Request
    client: str  # from the token, never from the request's content


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    roles: tuple[str, ...]
    takes: Any  # a Document, bytes, or None
    gives: Any
    kind: Kind | None  # what its bytes are charged as
    query: tuple[str, ...]  # whole numbers, all optional
    handler: Callable[..., Document | bytes | None]


ROUTES: list[Route] = []
HandlerT = TypeVar("HandlerT", bound=Callable[..., Document | bytes | None])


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


class Welcome(Document):
    client: str


@route("GET", "/health", ANYONE, gives=Health)
def health(call: Call) -> Health:
    """Whether the server is up."""
    return Health()


@route("GET", "/clients", OPERATOR, gives=Fleet)
def list_clients(call: Call) -> Fleet:
    """The enrolled clients, and what each registered."""
    return call.coordinator.fleet()


@route("POST", "/runs", OPERATOR, takes=Submission, gives=RunHeader)
def submit_run(call: Call, body: Submission) -> RunHeader:
    """Queue an experiment on all enrolled clients."""
    return call.coordinator.submit(body)


@route("GET", "/runs", OPERATOR, gives=RunList)
def list_runs(call: Call) -> RunList:
    """Every run, the oldest first."""
    return RunList(runs=tuple(call.coordinator.runs()))


@route("GET", "/runs/<run>", OPERATOR, gives=Progress, query=("after", "revision"))
def follow_run(call: Call, run: str, after: int = 0, revision: int = -1) -> Progress:
    """Progress and the rounds past `after`. Given the latest `revision`, waits for a change."""
    return call.coordinator.progress(run, after, revision, FOLLOW_SECONDS)


@route("POST", "/runs/<run>/cancel", OPERATOR)
def cancel_run(call: Call, run: str) -> None:
    """End a queued or running run as failed."""
    call.coordinator.cancel(run)


@route("GET", "/runs/<run>/record", OPERATOR, gives=RunRecord)
def get_record(call: Call, run: str) -> RunRecord:
    """Settings, rounds, scores and traffic."""
    return call.coordinator.record(run)


@route("GET", "/runs/<run>/plan", OPERATOR, gives=bytes)
def get_run_plan(call: Call, run: str) -> bytes:
    """The run's plan."""
    return call.coordinator.latest(run, "plan")


@route("GET", "/runs/<run>/model", OPERATOR, gives=bytes)
def get_run_model(call: Call, run: str) -> bytes:
    """The run's latest global model."""
    return call.coordinator.latest(run, "model")


@route("PUT", "/registration", CLIENTS, takes=Registration, gives=Welcome)
def register(call: Call, body: Registration) -> Welcome:
    """State a role, a version and a data hash, and learn the name that goes with the token."""
    call.coordinator.register(call.client, body)
    return Welcome(client=call.client)


@route("GET", "/task", CLIENTS, gives=PollAnswer)
def poll(call: Call) -> Task | Wait | None:
    """Wait up to a minute for a task. The answer is 204 while no run is under way."""
    answer = call.coordinator.poll(call.client, LONG_POLL_SECONDS)
    task, call.request.environ[EXCHANGE] = answer or (None, None)
    return task


@route("GET", "/plans/<hash>", CLIENTS, gives=bytes, kind="plan")
def download_plan(call: Call, hash: str) -> bytes:
    """The plan that the client's task names."""
    return call.coordinator.download(call.client, "plan", hash)


@route("GET", "/models/<hash>", CLIENTS, gives=bytes, kind="model")
def download_model(call: Call, hash: str) -> bytes:
    """The model that the client's task names."""
    return call.coordinator.download(call.client, "model", hash)


@route("PUT", "/tasks/<task>/update", TRAINERS, takes=bytes, kind="update")
def upload_update(call: Call, task: str) -> None:
    """The trained weights, ahead of the task's report."""
    size = call.coordinator.update_size(call.client, task)
    if call.request.content_length != size:
        raise FedloadError(f"An update needs a Content-Length of {size}.")
    call.request.max_content_length = size
    call.coordinator.accept_update(call.client, task, call.request.get_data())


@route("PUT", "/tasks/<task>/report", CLIENTS, takes=Report, kind="metrics")
def report(call: Call, task: str, body: Report) -> None:
    """The task's result and the client's byte counts. This completes the task."""
    call.coordinator.accept_report(call.client, task, body)
