"""Failures that a user can act on."""

from collections.abc import Collection
from itertools import islice

from pydantic import ValidationError


class FedloadError(Exception):
    """An error that is shown as its message alone, with no traceback."""


class DisclosableError(FedloadError):
    """An error whose message holds nothing from a client's data or files, so it may be sent to the server."""


class DivergedError(DisclosableError):
    """Training made weights that are not finite."""


class StorageError(FedloadError):
    """The server's store could not be read or written. Its content is unchanged."""


class DamagedFileError(FedloadError):
    """A file that fedload wrote no longer holds what was written."""

    def __init__(self, path: object, advice: str = "Restore it from a copy.") -> None:
        super().__init__(path, advice)

    def __str__(self) -> str:
        return "{} is damaged, or was changed after fedload wrote it. {}".format(*self.args)


def explain(error: ValidationError) -> str:
    """Describe a document's first validation error in one line."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def name_some(names: Collection[str], most: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + rest
