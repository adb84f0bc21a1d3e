"""`server`: a pilot's server, which `fedload serve` runs. Its clients and their readings are elsewhere."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import requests

from fedload.client.identity import ERROR_FILE
from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.hashing import code_version
from fedload.protocol.operator import Fleet, RunHeader
from fedload.transport.connection import Connection, RefusedError, read_token
from fedload.user_code import describe_files
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.backends.operator import Operator
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.summary import ServerAccess
from fedload_server.operator_service import server_version
from fedload_server.relay import UNREACHABLE


class Pilot(Operator):
    def __init__(self, access: ServerAccess) -> None:
        self._connection = Connection(access.url, read_token(access.token_file), access.authority)
        self.hint = self._connection.hint

    def send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        try:
            return 200, self._connection.request(
                method, path.removeprefix("/v1"), body.encode() if body else None, timeout=60
            )
        except RefusedError as refusal:
            if refusal.status in (429, 502, 503, 504):
                return UNREACHABLE, b""
            raise
        except requests.RequestException:
            return UNREACHABLE, b""

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        """Copies nothing, since a pilot's clients keep their files and send only metrics."""

    def client_errors(self, run: str, clients: Iterable[str], file: str = ERROR_FILE) -> dict[str, str]:
        return {}

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        pass

    def close(self) -> None:
        self._connection.close()


@contextmanager
def open_pilot(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    assert options.server
    with closing(Pilot(options.server)) as testbed:
        yield testbed


def unused_in_a_pilot(experiment: Experiment, study: Study, written: Collection[str]) -> list[str]:
    """A sentence for each setting or option in `written` that the pilot's own setup overrules."""
    reasons = {"--workers": "the clients work on their own devices"}
    if experiment.data.path != study.experiment.data.path:
        reasons["data.path"] = "the clients have their own readings"
    if experiment.data.test_clients != study.experiment.data.test_clients:
        reasons["data.test_clients"] = "`fedload enroll` fixes each client's role"
    return [f"{key} has no effect, since {reason}." for key, reason in reasons.items() if key in written]


def study_on_server(experiment: Experiment, access: ServerAccess, say: Callable[[str], None]) -> Study:
    with closing(Pilot(access)) as testbed:
        return study_on_fleet(experiment, testbed.fleet(patience=3), access.url, say)


def study_on_fleet(experiment: Experiment, fleet: Fleet, url: str, say: Callable[[str], None]) -> Study:
    if not fleet.clients:
        raise FedloadError("The server has no clients yet. `fedload enroll` adds one.")
    version = code_version("fedload")
    odd = ["The server"] * (fleet.server_version != server_version())
    odd += [
        name
        for name, each in fleet.clients.items()
        if each.registration and each.registration.version != version
    ]
    if odd:
        raise FedloadError(
            f"{name_some(odd)}: another version of fedload than this. Install the same on all."
        )
    study = Study.elsewhere(experiment, url, {name: each.role for name, each in fleet.clients.items()})
    if not describe_files(study.user_files).items() <= fleet.user_files.items():
        raise FedloadError("The server and its clients need each file of your own code, as --user-file.")
    if skipped := [name for name in experiment.baselines if name not in study.experiment.baselines]:
        say(f"Left out, since they need the readings: {', '.join(skipped)}.")
    if away := [name for name, each in fleet.clients.items() if not each.registration]:
        say(f"Not connected: {name_some(away)}. They have {experiment.training.deadline:g} s to join.")
    return study
