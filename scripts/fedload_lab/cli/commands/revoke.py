from typing import Annotated

from typer import Argument

from fedload_lab.cli.commands.arguments import SERVER_STATE, ServerState


def revoke(
    client: Annotated[str, Argument(help="The client's id.")], state: ServerState = SERVER_STATE
) -> None:
    """Void a client's token, at once. A run that is under way goes on without it.

    \b
    Example: fedload revoke house-01
    """
    from contextlib import closing

    from fedload.errors import FedloadError
    from fedload_server import tokens
    from fedload_server.database import Database

    if not state.is_dir():
        raise FedloadError(f"{state} holds no server. Name its folder with --state.")
    with closing(Database(state)) as database:
        tokens.revoke(database, client)
    print(f"Revoked {client}.")
