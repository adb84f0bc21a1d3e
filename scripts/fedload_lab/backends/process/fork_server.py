"""Starts the `process` back end's clients, and restarts any client that is killed.

Each client is forked after the library is imported, which saves it half a second. The arguments are the
lab's process id and a JSON file with each client's role, log file and arguments.
"""

import gc
import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

from fedload.agent.program import run_client
from fedload.basics import Document, Role
from fedload.protocol.results import Result
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Describe
from fedload_lab.processes.child import end_with_parent


def become_client(role: Role, log: str, arguments: list[str]) -> NoReturn:
    end_with_parent(os.getppid())
    with Path(log).open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv[1:] = arguments
    run_client(role)
    sys.exit()


def prepare_for_all() -> None:
    """Does once, before forking, the setup that each child would otherwise do on first use."""
    for module in "holidays.countries", "numpy.random", "numpy.ma", "ai_edge_litert.interpreter":
        importlib.import_module(module)
    for message in *Document.__subclasses__(), *Result.__subclasses__():
        message.model_rebuild(raise_errors=False)
    decode_task(Describe(id="00000000-0", round=0).encode())
    gc.freeze()  # Otherwise a child's garbage collector would copy every memory page that it scans.


def main(lab: int, clients: list[tuple[Role, str, list[str]]]) -> None:
    prepare_for_all()
    waiting, running = clients, {}
    while os.getppid() == lab:
        while waiting:
            client = waiting.pop()
            if not (child := os.fork()):
                become_client(*client)
            running[child] = client
        child, status = os.waitpid(-1, os.WNOHANG)
        if not child:
            time.sleep(0.1)
        # The client exited with an error, and would do so again after a restart.
        elif os.waitstatus_to_exitcode(status) > 0:
            sys.exit(f"A client gave up. {running[child][1]} says why.")
        else:
            waiting.append(running.pop(child))


if __name__ == "__main__":
    main(int(sys.argv[1]), json.loads(Path(sys.argv[2]).read_bytes()))
