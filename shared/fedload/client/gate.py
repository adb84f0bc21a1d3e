"""The gate decides what may leave a client. Anything that is not listed here stays on the device."""

from fedload.client.outcome import Outcome
from fedload.errors import DamagedFileError, DisclosableError, FedloadError
from fedload.privacy.policy import Policy
from fedload.protocol.masking import Masked, PublicKeys, Revealed, SealedShares
from fedload.protocol.results import (
    Compared,
    Description,
    Done,
    Evaluated,
    Failure,
    Finished,
    Forecasted,
    Result,
    Surveyed,
    Trained,
)
from fedload.protocol.tasks import Task
from fedload.user_code import UserCodeError

_METER = "unit", "timezone", "step", "start", "end", "feeder", "rating", "country", "given_until"
# A new result or field is withheld until it is listed here. docs/security.md explains each to users.
DISCLOSED: dict[type[Result], set[str]] = {
    Description: {"data", *_METER, "columns", "known_ahead"},
    Forecasted: {*_METER, "has_forecast"},
    Surveyed: {"train", "validation", "test", "implausible", "moments", "summary", "abstains"},
    Trained: {"loss", "importance", "shap_seconds", "r2", "metrics", "samples"},
    Evaluated: {"rmse"},
    Compared: {"rmse_change"},
    Finished: {"scores", "importance", "csv_bytes", "compressed_bytes"},
    Failure: {"message", "is_lasting"},
    PublicKeys: {"keys", "min_group"},
    SealedShares: {"boxes"},
    Masked: {"numbers"},
    Revealed: {"shares"},
    Done: set(),
}
# Only these results say nothing about the home's load. All others need the owner's --allow-plain.
_HIDING = (Description, Forecasted, Failure, PublicKeys, SealedShares, Masked, Revealed, Done)


def release(task: Task, produced: Outcome | Exception, policy: Policy) -> Outcome:
    """What the server may be told of a task's outcome, or of the exception that ended it."""
    if isinstance(produced, Exception):
        return Outcome(_failure(produced))
    if withheld := _undisclosed(task, produced):
        return Outcome(Failure.saying(f"The client does not disclose {withheld}.", is_lasting=True))
    if not (policy.allow_plain or _hides_the_home(produced.result)):
        message = "This device sends only masked values. Set privacy.masking, or start it with --allow-plain."
        return Outcome(Failure.saying(message, is_lasting=True))
    return produced


def _hides_the_home(result: Result) -> bool:
    if isinstance(result, Surveyed):
        return result == result.without_counts()
    return isinstance(result, _HIDING)


def _undisclosed(task: Task, outcome: Outcome) -> str | None:
    kind = type(outcome.result)
    if kind not in DISCLOSED or kind not in (task.result_type, Failure):
        return f"{kind.__name__} for a {task.kind} task"
    if outcome.update is not None and not task.takes_update:
        return f"weights for a {task.kind} task"
    fields = {name for name, value in outcome.result if value is not None} - {"kind"}
    return ", ".join(f"{kind.__name__}.{name}" for name in sorted(fields - DISCLOSED[kind])) or None


def _failure(error: Exception) -> Failure:
    """An exception's text could quote readings or paths, so by default only its type is told."""
    if isinstance(error, UserCodeError):
        message = error.summary
    elif isinstance(error, DisclosableError):
        message = str(error)
    else:
        message = f"{type(error).__name__}; see the client's log."
    is_lasting = isinstance(error, FedloadError) and not isinstance(error, DamagedFileError)
    return Failure.saying(message, is_lasting=is_lasting)
