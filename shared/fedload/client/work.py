"""The client as a function: from a task and its own readings to what it sends."""

import json
import logging
import time

from fedload.client.gate import release
from fedload.client.handlers import HANDLERS
from fedload.client.identity import ERROR_FILE, TRACEBACK_FILE, Client, kept_files
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.errors import DisclosableError, FedloadError
from fedload.files import write_atomically
from fedload.protocol.tasks import Downloads, Task
from fedload.user_code import UserCodeError

log = logging.getLogger(__name__)


def perform(task: Task, client: Client, blobs: Downloads) -> Outcome:
    """Does a task. An OSError is raised, not reported, since the task can be done once the disk is fixed."""
    started = time.monotonic()
    produced: Outcome | Exception
    try:
        # Opening the store rolls back work that did not count, so every task does it.
        store = ClientStore(client.storage / "private" / task.run, task.number, task.after)
        produced = HANDLERS[type(task)](task, client, blobs, store)
    except OSError:
        raise
    except Exception as error:
        if not isinstance(error, DisclosableError):
            _record(error, task, client)
        produced = error
    return release(task, produced, client.policy)._replace(seconds=round(time.monotonic() - started, 3))


def _record(error: Exception, task: Task, client: Client) -> None:
    """The gate withholds the exception's text, so it goes to this client's own log and storage."""
    log.error("%s failed on task %s", client.name, task.id, exc_info=error)
    text = str(error) if isinstance(error, FedloadError) else f"{type(error).__name__}: {error}"
    write_atomically(kept_files(client.storage, task.run) / ERROR_FILE, text.encode(errors="replace"))
    if isinstance(error, UserCodeError):
        write_atomically(
            kept_files(client.storage, task.run) / TRACEBACK_FILE, json.dumps(error.traceback).encode()
        )
