"""The list of back ends, and the choice between them."""

from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload_lab.backends.base import Opener
from fedload_lab.backends.docker.containers import Containers
from fedload_lab.backends.docker.engine import Project, engine_answers
from fedload_lab.backends.docker.testbed import open_docker, require_litert
from fedload_lab.backends.pilot import Pilot, open_pilot
from fedload_lab.backends.process.testbed import open_process
from fedload_lab.backends.ray.testbed import open_ray
from fedload_lab.backends.simulation.testbed import open_sim
from fedload_lab.runs.study import Study
from fedload_lab.runs.summary import ServerAccess

BACKENDS: dict[str, Opener] = {
    "sim": open_sim,
    "process": open_process,
    "docker": open_docker,
    "ray": open_ray,
    "server": open_pilot,
}
# These back ends start so quickly that the run's own opening finds bad data sooner than a rehearsal would.
QUICK_TO_START = ("sim", "process")


def choose_backend(name: str) -> tuple[str, str]:
    """The back end's name and, for `auto`, the reason."""
    if name == "auto":
        if engine_answers():
            return "docker", "a Docker engine answers"
        return "process", "no Docker engine with Compose answers"
    choices = [each for each in BACKENDS if each != "server"]  # --server selects that one
    if name not in choices:
        raise FedloadError(f"There is no back end {name!r}. Choose from {', '.join(choices)}, auto.")
    return name, ""


def require_simulation(backend: str, experiment: Experiment) -> None:
    if experiment.data.generate and backend not in ("sim", "ray"):
        raise FedloadError("Generated clients have no files, so data.generate needs the sim or ray back end.")


def check_for(backend: str, experiment: Experiment) -> Study:
    require_simulation(backend, experiment)
    if backend == "docker":
        require_litert(experiment)
    return Study.check(experiment, rehearse=backend not in QUICK_TO_START)


def standing_server(backend: str, access: ServerAccess | None) -> Pilot | Containers | None:
    """The server of a back end whose runs go on without the lab, or None for any other back end."""
    if access:
        return Pilot(access)
    return Containers.standing(Project()) if backend == "docker" else None
