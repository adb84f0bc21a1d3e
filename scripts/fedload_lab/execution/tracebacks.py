"""An exception in a user's code leaves its whole traceback in the folder's logs."""

from collections.abc import Iterator
from contextlib import contextmanager

from fedload.errors import FedloadError
from fedload.files import make_private, write_atomically
from fedload.user_code import Traceback, UserCodeError
from fedload_lab.runs.folder import RunFolder


class StoppedError(FedloadError):
    """A run cannot go on for now. If a user's code is the cause, its traceback is in the logs already."""

    def __init__(self, message: str, traceback: Traceback | None = None) -> None:
        super().__init__(message, traceback)
        self.message, self.traceback = message, traceback

    def __str__(self) -> str:
        return self.message


def write_traceback(folder: RunFolder, traceback: Traceback) -> str:
    """Returns a sentence that says where it is."""
    make_private(folder.path)
    write_atomically(folder.traceback_file, traceback.text.encode(errors="replace"))
    return f"The whole traceback is in {folder.traceback_file}."


@contextmanager
def keeping_traceback(folder: RunFolder) -> Iterator[None]:
    """This is for the checks before a run begins. The folder then holds only the traceback."""
    try:
        yield
    except UserCodeError as error:
        # An error from a worker process has lost its cause.
        is_local = type(error.__cause__).__name__ == error.traceback.kind
        cause = error.__cause__ if is_local else error.traceback.as_exception()
        raise StoppedError(f"{error}\n{write_traceback(folder, error.traceback)}", error.traceback) from cause
