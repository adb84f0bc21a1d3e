"""Failures that a user can act on."""

from collections.abc import Collection
from itertools import islice

from pydantic import ValidationError


class FedloadError(Exception):
    """Shown as its message alone, with no traceback."""


class DisclosableError(FedloadError):
    """Its message holds nothing from a client's data or files, so a client may send it to the server."""


class StorageError(FedloadError):
    """The server's store could not be read or written, and is as it was."""


class DamagedFileError(FedloadError):
    """A file that fedload wrote no longer holds what was written."""

    def __init__(self, path: object, advice: str = "Restore it from a copy.") -> None:
        super().__init__(path, advice)

    def __str__(self) -> str:
        return "{} is damaged, or was changed after fedload wrote it. {}".format(*self.args)


def explain(error: ValidationError) -> str:
    """Say in one line what is first wrong with a document."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def name_some(names: Collection[str], most: int = 5) -> str:
    """List names for a message, without letting a large fleet drown it."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + rest
