"""Back ends carry the same messages between the same server logic and the same client function."""

from fedload.errors import FedloadError
from fedload_lab.backends.base import Opener
from fedload_lab.backends.docker import open_docker
from fedload_lab.backends.engine import engine_answers
from fedload_lab.backends.process import open_process
from fedload_lab.backends.sim import open_sim

BACKENDS: dict[str, Opener] = {"sim": open_sim, "process": open_process, "docker": open_docker}


def choose_backend(name: str) -> tuple[str, str]:
    """The back end's name and, for `auto`, the reason."""
    if name == "auto":
        if engine_answers():
            return "docker", "a Docker engine answers"
        return "process", "no Docker engine with Compose answers"
    if name not in BACKENDS:
        raise FedloadError(f"There is no back end {name!r}. Choose from {', '.join(BACKENDS)}, auto.")
    return name, ""
