"""`docker`: a container for each client. The containers are left running for the next experiment."""

import os
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.hashing import code_version
from fedload.protocol.operator import EnrolledClient, Fleet
from fedload.protocol.results import Registration
from fedload.series.readings import METER_FILE, READINGS_FILE
from fedload.user_code import describe_files
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.backends.capacity import require_room
from fedload_lab.backends.docker.compose_file import compose_text, service_name
from fedload_lab.backends.docker.containers import Containers
from fedload_lab.backends.docker.engine import Project
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_server.operator_service import server_version

MAX_CLIENTS = 250
START_SECONDS = 180


@contextmanager
def open_docker(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    require_litert(study.experiment)
    # The containers outlast the run, so they mount the data set itself. Each makes its own copy for a run.
    study = replace(study, dataset=DataSet.open(study.dataset.name, tuple(study.roles)))
    project = Project()
    require_room(study, project.memory(), MAX_CLIENTS)
    _require_readable(study)
    with closing(Containers(project)) as testbed:
        project.revive()
        running = project.running()
        if "server" not in running:
            _require_free_port()
        all_up = {"server", *map(service_name, study.roles)} <= set(running)
        all_up = all_up and set(testbed.fleet().clients) == set(study.roles)
        if not (all_up and _registered_fleet(testbed) == _wanted_fleet(study)):
            if "server" in running:
                _let_runs_end(testbed, set(running), options)
            options.say(f"Starting {len(study.roles) + 1} containers. A first build takes minutes.")
            testbed.close()
            _recreate(project, study)
            _verify(_registered_fleet(testbed), _wanted_fleet(study))
        yield testbed


def require_litert(experiment: Experiment) -> None:
    if experiment.runtime == "tensorflow":
        raise FedloadError(
            'The client images hold no TensorFlow, so runtime = "tensorflow" needs another back end.'
        )


def _wanted_fleet(study: Study) -> Fleet:
    version = code_version("fedload")
    clients = {
        client: EnrolledClient(
            role=role,
            registration=Registration(version=version, data=study.dataset.hashes[client]),
        )
        for client, role in study.roles.items()
    }
    return Fleet(
        server_version=server_version(), user_files=describe_files(study.user_files), clients=clients
    )


def _registered_fleet(testbed: Containers) -> Fleet:
    """Returns the fleet once every client has registered, or after START_SECONDS."""
    give_up = time.monotonic() + START_SECONDS
    while True:
        fleet = testbed.fleet()
        if all(member.registration for member in fleet.clients.values()) or time.monotonic() > give_up:
            # Which older readings a client still holds says nothing about whether it fits the next run.
            return Fleet.model_validate(
                fleet.model_dump(
                    exclude={"clients": {"__all__": {"registration": {"snapshots", "timezone", "packed"}}}}
                )
            )
        time.sleep(0.5)


def _verify(found: Fleet, wanted: Fleet) -> None:
    if found != wanted:
        odd = [name for name, member in wanted.clients.items() if found.clients.get(name) != member]
        raise FedloadError(
            f"{name_some(odd) or 'The server'} did not start with this code and data. "
            "`docker compose logs` says why."
        )


def _let_runs_end(testbed: Containers, running: set[str], options: Options) -> None:
    """Waits for unfinished runs, since recreating the containers would stop them.

    It does not wait if a client is already down.
    """
    if not {service_name(client) for client in testbed.fleet().clients} <= running:
        return
    for run in testbed.runs():
        if not run.has_ended:
            options.say(f"The testbed needs other data, roles or code. Waiting for run {run.id} to end.")
            for _ in testbed.follow(run.id):
                pass


def _recreate(project: Project, study: Study) -> None:
    text = compose_text(
        study.dataset,
        study.roles,
        project.checkout,
        project.checkout,
        first_run=False,
        user_files=study.user_files,
    )
    with TemporaryDirectory() as folder:
        file = Path(folder) / "docker-compose.yml"
        file.write_text(text, encoding="utf-8")
        project.compose("build", file=file)
        try:
            project.compose("up", "--detach", "--force-recreate", "--remove-orphans", file=file)
        except FedloadError as error:
            if "address already in use" in str(error) or "port is already allocated" in str(error):
                raise _port_in_use() from None
            raise


def _port() -> int:
    port = os.environ.get("FEDLOAD_PORT") or "8000"
    if not (port.isdecimal() and int(port) < 65536):
        raise FedloadError(f"FEDLOAD_PORT must be a port number, not {port!r}.")
    return int(port)


def _require_free_port() -> None:
    try:
        socket.create_server(("127.0.0.1", _port())).close()
    except PermissionError:  # The port is privileged, but Docker may still be able to publish it.
        pass
    except OSError:
        raise _port_in_use() from None


def _port_in_use() -> FedloadError:
    return FedloadError(f"Port {_port()} is in use. Free it, or set FEDLOAD_PORT to another.")


def _require_readable(study: Study) -> None:
    for file in study.user_files:
        if not file.stat().st_mode & stat.S_IROTH:
            raise FedloadError(f"A container may not read {file}. Use `chmod o+r` on it.")
    for folder in study.dataset.folders.values():
        files_open = all(
            (folder / name).stat().st_mode & stat.S_IROTH for name in (METER_FILE, READINGS_FILE)
        )
        if not (files_open and folder.stat().st_mode & stat.S_IXOTH):
            raise FedloadError(
                f"A container runs as a user of its own, who may not read {folder}. Use `chmod -R o+rX` "
                "on the clients' folders; the folder above them can stay private."
            )
