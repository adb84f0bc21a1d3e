from pathlib import Path
from typing import Annotated

from typer import Option

from fedload_lab.cli.commands.arguments import Authority, UserFiles


def client(
    server: Annotated[
        str, Option(metavar="URL", help="The server's address, with https:// unless it is local.")
    ],
    token: Annotated[Path, Option(help="The file that `fedload enroll` wrote.")],
    readings: Annotated[Path, Option(help="This client's folder of a data set.")],
    ca: Authority = None,
    state: Annotated[Path, Option(help="The folder for this client's private state and forecasts.")] = Path(
        "fedload-client"
    ),
    user_files: UserFiles = None,
    allow_plain: Annotated[
        bool, Option("--allow-plain", help="Let the server see this home's own update and errors, unmasked.")
    ] = False,
    min_group: Annotated[int, Option(help="Join no masked sum of fewer homes than this.")] = 5,
    max_epsilon: Annotated[
        float | None,
        Option(help="Join only sums with noise, until this much privacy is spent over all runs."),
    ] = None,
) -> None:
    """Take part in a pilot from this device, until it is stopped. It needs no TensorFlow.

    \b
    Example: fedload client --server https://mec.example.org:8000 --token house-01.token --readings house-01
    """
    from fedload.agent.program import serve_tasks
    from fedload.privacy.policy import Policy
    from fedload.transport.connection import Connection, read_token

    policy = Policy(allow_plain, min_group, max_epsilon)
    serve_tasks(Connection(server, read_token(token), ca), readings, state, tuple(user_files or ()), policy)
