"""Whether a machine can hold a process or a container for every client."""

from fedload.errors import FedloadError
from fedload_lab.runs.study import Study

_SERVER_BYTES = 1_000_000_000  # the server's memory while it builds a plan
_CLIENT_BYTES = {"litert": 100_000_000, "tensorflow": 750_000_000}


def require_room(study: Study, memory: int, max_clients: int) -> None:
    fit = min((memory - _SERVER_BYTES) // _CLIENT_BYTES[study.experiment.runtime], max_clients)
    if len(study.roles) > fit:
        raise FedloadError(
            f"{len(study.roles)} clients are too many for this back end here: with "
            f"{memory / 1e9:.0f} GB of memory it holds {max(fit, 0)}. Use the sim back end."
        )
