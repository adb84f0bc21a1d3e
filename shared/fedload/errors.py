"""Failures that a user can act on."""

from pydantic import ValidationError


class FedloadError(Exception):
    """Shown as its message alone, with no traceback."""


def explain(error: ValidationError) -> str:
    """Say in one line what is first wrong with a document."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def name_some(names: list[str], most: int = 5) -> str:
    """List names for a message, without letting a large fleet drown it."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
