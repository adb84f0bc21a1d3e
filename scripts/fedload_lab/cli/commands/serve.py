from pathlib import Path
from typing import Annotated

from typer import Option

from fedload_lab.cli.commands.arguments import OPERATOR_TOKEN, SERVER_STATE, ServerState, UserFiles


def serve(
    state: ServerState = SERVER_STATE,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs --cert.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    cert: Annotated[Path | None, Option(help="The server's certificate, in PEM.")] = None,
    key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    user_files: UserFiles = None,
    call_in: Annotated[
        int,
        Option(
            metavar="SECONDS",
            min=0,
            max=3600,
            help="Devices call in this often, and hold no connection. Above 2,000 devices they always do.",
        ),
    ] = 0,
) -> None:
    """Run the server of a pilot, whose clients are on other machines.

    \b
    Example: fedload serve --host 0.0.0.0 --cert server.pem --key server.key
    """
    import logging
    import socket
    import sys
    from contextlib import closing

    from fedload.errors import FedloadError
    from fedload.files import is_locked
    from fedload.transport.tls import is_loopback, server_context
    from fedload_server.database import Database
    from fedload_server.hosting import Server, Site
    from fedload_server.tokens import OPERATOR, enroll, token_in

    if bool(cert) != bool(key):
        raise FedloadError("--cert and --key go together.")
    if not (cert or is_loopback(host)):
        raise FedloadError(f"Plain HTTP is for loopback only. To listen on {host}, give --cert and --key.")
    tls = server_context(cert, key) if cert and key else None
    if state.is_dir() and is_locked(state):
        raise FedloadError(f"Another server is using {state}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise FedloadError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    with closing(Database(state)) as database:
        enroll(database, OPERATOR, token_in(state / OPERATOR_TOKEN))
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout, force=True)
    logging.info("serving on %s, port %d, %s TLS", host, port, "with" if tls else "without")
    logging.info("the operator's token is in %s", state / OPERATOR_TOKEN)
    bind = f"fd://{listener.detach()}"
    Server(Site(state, bind, tuple(user_files or ()), tls, is_pilot=True, call_in=call_in)).run()
