"""The command line that the training and the testing client share."""

import argparse
import logging
import signal
import sys
from functools import partial
from pathlib import Path

from fedload.basics import Role
from fedload.client.identity import Client, Home
from fedload.errors import FedloadError
from fedload.hashing import code_version
from fedload.wire import TOKEN_FILE
from fedload.wire.connection import Connection
from fedload.wire.loop import ClientLoop
from fedload.wire.reports import Registration


def run_client(role: Role) -> None:
    parser = argparse.ArgumentParser(description=f"A fedload {role}ing client.")
    parser.add_argument("--server", default="http://server:8000")
    parser.add_argument("--readings", type=Path, default=Path("/readings"))
    parser.add_argument("--state", type=Path, default=Path("/state"), help="holds the token")
    parser.add_argument("--user-file", type=Path, action="append", default=[], help="your own model or rule")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # process 1 has no default handler
    try:
        home = Home.read(options.readings)
        health_file = options.state / "connected"
        health_file.unlink(missing_ok=True)
        ClientLoop(
            Connection(options.server, (options.state / TOKEN_FILE).read_text().strip()),
            Registration(role=role, version=code_version("fedload"), data=home.data_hash),
            partial(Client, role=role, home=home, storage=options.state, user_files=tuple(options.user_file)),
            health_file,
        ).run_forever()
    except (FedloadError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
