"""The server image's two commands: `enroll`, which runs once, and `serve`. A pilot uses `fedload serve`."""

import argparse
import logging
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import get_args
from urllib.parse import unquote

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.experiment.loading import load_experiment
from fedload.protocol.operator import Submission
from fedload.transport import TOKEN_FILE
from fedload_server.database import Database
from fedload_server.hosting import Server, Site
from fedload_server.tokens import OPERATOR, Identity, enroll_only, enrolled_roles, token_in


def enroll_mounted(state: Path, root: Path) -> None:
    """Enrolls a client for each mounted volume, whose path gives its role and its percent-encoded name."""
    folders = {
        Identity(role, unquote(folder.name)): folder
        for role in get_args(Role)
        for folder in root.glob(f"{role}/*")
        if os.access(folder, os.W_OK)  # A volume belongs to root until its client's container is created.
    }
    with closing(Database(state)) as database:
        holders = folders | {OPERATOR: root / "operator"}
        enroll_only(database, {who: token_in(folder / TOKEN_FILE) for who, folder in holders.items()})
    print(f"{len(folders)} clients and the operator have their tokens")


def first_run(state: Path) -> Submission | None:
    """The paper's scenario 1, with five clients a round, or all the training clients if there are fewer."""
    with closing(Database(state)) as database:
        roles = enrolled_roles(database)
    testing = [name for name, role in roles.items() if role == "test"]
    if len(testing) == len(roles):
        return None
    overrides = {
        "data.test_clients": testing,
        "training.clients_per_round": min(5, len(roles) - len(testing)),
    }
    return Submission(preset="paper, scenario 1", experiment=load_experiment("paper", 1, overrides))


def main() -> None:
    parser = argparse.ArgumentParser(description="The fedload MEC server.")
    parser.add_argument("--state", type=Path, default=Path("/state"))
    commands = parser.add_subparsers(dest="command", required=True)
    enrolling = commands.add_parser("enroll", help="give each client and the operator a token")
    enrolling.add_argument("root", type=Path, help="holds operator/, train/CLIENT/ and test/CLIENT/")
    serving = commands.add_parser("serve", help="serve the REST API")
    where = serving.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "--compose-network", action="store_true", help="plain HTTP on the container's port 8000"
    )
    where.add_argument("--fd", type=int, help="plain HTTP on an inherited socket")
    serving.add_argument("--data", help="the name of the clients' data set, which runs record")
    serving.add_argument(
        "--user-file", type=Path, action="append", default=[], help="a file of your own code"
    )
    serving.add_argument("--first-run", action="store_true", help="start a run if there is none yet")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    try:
        if options.command == "enroll":
            enroll_mounted(options.state, options.root)
        else:
            first = first_run(options.state) if options.first_run else None
            bind = "0.0.0.0:8000" if options.compose_network else f"fd://{options.fd}"
            Server(Site(options.state, bind, tuple(options.user_file), None, options.data, first)).run()
    except (FedloadError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
