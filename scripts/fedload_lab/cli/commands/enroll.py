from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import SERVER_STATE, ServerState


def enroll(
    clients: Annotated[
        list[str], Argument(help="Each client's id: up to 64 letters, digits, dots, dashes or underscores.")
    ],
    role: Annotated[Literal["train", "test"], Option(help="A testing client may upload no model.")] = "train",
    state: ServerState = SERVER_STATE,
    out: Annotated[Path | None, Option(help="A new file for one client's token.")] = None,
    folder: Annotated[
        Path, Option(help="Otherwise each token goes into this folder, as CLIENT.token.")
    ] = Path(),
) -> None:
    """Admit clients to a pilot, and write the token to take to each device. The server may be running.

    \b
    Example: fedload enroll house-01 --role train
    """
    import re
    from contextlib import closing

    from fedload.errors import FedloadError
    from fedload_server import tokens
    from fedload_server.database import Database

    if bad := [client for client in clients if not re.fullmatch(r"\w[\w.-]{0,63}", client)]:
        raise FedloadError(
            f"An id has up to 64 letters, digits, dots, dashes or underscores, unlike {bad[0]!r}."
        )
    if out and (len(clients) > 1 or folder != Path()):
        raise FedloadError("--out names one client's file. For several clients, give --folder in its place.")
    files = {client: out or folder / f"{client}.token" for client in clients}
    if taken := [file for file in files.values() if file.exists()]:
        raise FedloadError(f"{taken[0]} exists. Remove it, or choose another with --out or --folder.")
    with closing(Database(state)) as database:
        tokens.enroll_clients(database, role, files)
    if len(files) == 1:
        [(client, file)] = files.items()
        print(
            f"Enrolled {client} in {state} as a {role}ing client. Its token is in {file}, and nowhere else."
        )
    else:
        where, count = folder / "CLIENT.token", f"{len(files):,} {role}ing clients"
        print(f"Enrolled {count} in {state}. Each token is in {where}, and nowhere else.")
