"""Requests that the server turns down, each with its HTTP status."""

from fedload.errors import FedloadError, StorageError
from fedload.federation.engine import TaskNotOpenError


class UnknownTokenError(FedloadError):
    pass


class ForbiddenError(FedloadError):
    pass


class NotFoundError(FedloadError):
    pass


class ConflictError(FedloadError):
    """The request conflicts with the server's current state."""


class TooLargeError(FedloadError):
    pass


class TooFastError(FedloadError):
    pass


_STATUSES = {
    UnknownTokenError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TaskNotOpenError: 409,
    TooLargeError: 413,
    TooFastError: 429,
    StorageError: 507,
}


def status_of(error: FedloadError) -> int:
    return _STATUSES.get(type(error), 400)
