"""A client as a program: in its container, as a local process, or on a device of its own."""

import argparse
import logging
import signal
import sys
from pathlib import Path
from typing import NoReturn

from fedload.agent.loop import ClientLoop
from fedload.agent.snapshots import Snapshots
from fedload.basics import Role
from fedload.client.identity import Client, ClientData
from fedload.client.state_folder import require_known_format
from fedload.errors import FedloadError
from fedload.experiment.schema import MIN_GROUP
from fedload.files import exclusive, make_private
from fedload.privacy.ledger import Ledger
from fedload.privacy.policy import Policy
from fedload.protocol.results import Welcome
from fedload.transport import COMPOSE_SERVER, TOKEN_FILE
from fedload.transport.connection import Connection, read_token
from fedload.user_code import UserFiles


def serve_tasks(
    connection: Connection,
    readings: Path,
    storage: Path,
    user_files: UserFiles,
    policy: Policy,
    role: Role | None = None,
) -> NoReturn:
    """If `role` is None, the client takes the role that its token has."""
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout, force=True)
    # In a container the client is process 1, which has no default handler for SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    snapshots = Snapshots(readings, storage)

    def make_client(welcome: Welcome, data: ClientData) -> Client:
        if role not in (None, welcome.role):
            raise FedloadError(f"This token is for a {welcome.role}ing client.")
        logging.info("connected as %s, a %sing client", welcome.client, welcome.role)
        return Client(welcome.client, welcome.role, data, storage, policy, user_files)

    storage.mkdir(parents=True, exist_ok=True, mode=0o700)
    with exclusive(storage, f"Another client is using {storage}.", patience=5):
        require_known_format(storage)
        # The storage folder may have existed already, and be open to other users.
        for name in "runs", "private":
            make_private(storage / name)
        if balance := Ledger(storage, policy).describe():
            logging.info("%s", balance)
        ClientLoop(connection, snapshots, make_client, storage, policy).run_forever()


def run_client(role: Role) -> None:
    parser = argparse.ArgumentParser(description=f"A fedload {role}ing client.")
    parser.add_argument("--server", help=f"the default is {COMPOSE_SERVER}, on the Compose network")
    parser.add_argument("--readings", type=Path, default=Path("/readings"))
    parser.add_argument("--state", type=Path, default=Path("/state"))
    parser.add_argument("--token", type=Path, default=Path("/state") / TOKEN_FILE, help="its file")
    parser.add_argument("--user-file", type=Path, action="append", default=[], help="a file of your own code")
    parser.add_argument("--allow-plain", action="store_true", help="the default on the Compose network")
    parser.add_argument("--min-group", type=int, default=MIN_GROUP)
    parser.add_argument("--max-epsilon", type=float)
    options = parser.parse_args()
    try:
        policy = Policy(options.allow_plain or not options.server, options.min_group, options.max_epsilon)
        connection = Connection(
            options.server or COMPOSE_SERVER, read_token(options.token), is_private_network=not options.server
        )
        serve_tasks(connection, options.readings, options.state, tuple(options.user_file), policy, role)
    except (FedloadError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
