from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import SERVER_STATE, ServerState


def enroll(
    client: Annotated[
        str, Argument(help="The client's id: up to 64 letters, digits, dots, dashes or underscores.")
    ],
    role: Annotated[Literal["train", "test"], Option(help="A testing client may upload no model.")] = "train",
    state: ServerState = SERVER_STATE,
    out: Annotated[Path | None, Option(help="A new file for its token. The default is CLIENT.token.")] = None,
) -> None:
    """Admit a client to a pilot, and write the token to take to its device. The server may be running.

    \b
    Example: fedload enroll house-01 --role train
    """
    import re
    from contextlib import closing

    from fedload.errors import FedloadError
    from fedload_server import tokens
    from fedload_server.database import Database

    if not re.fullmatch(r"\w[\w.-]{0,63}", client):
        raise FedloadError("An id has up to 64 letters, digits, dots, dashes or underscores.")
    out = out or Path(f"{client}.token")
    if out.exists():
        raise FedloadError(f"{out} exists. Remove it, or choose another with --out.")
    with closing(Database(state)) as database:
        if client in tokens.enrolled_roles(database):
            raise FedloadError(f"{client} is enrolled. For a new token, `fedload revoke {client}` first.")
        tokens.enroll(database, tokens.Identity(role, client), tokens.token_in(out))
    print(f"Enrolled {client} in {state} as a {role}ing client. Its token is in {out}, and nowhere else.")
