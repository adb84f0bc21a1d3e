"""Comparing a retrained model with the one before it, on the client's validation period."""

from fedload.client.identity import Client
from fedload.client.local_model import LocalModel
from fedload.client.masked_sum import MaskedSum
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.errors import DisclosableError
from fedload.protocol.results import Compared
from fedload.protocol.tasks import Compare, Downloads, MaskedCompare


def handle_compare(task: Compare, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    if (change := rmse_change(LocalModel(task, client, blobs, store))) is None:
        raise DisclosableError("No validation point has a forecast from every baseline.")
    if isinstance(task, MaskedCompare):
        return MaskedSum(task, "compare", client, store).send(task.inbox, [change])
    return Outcome(Compared(rmse_change=change))


def rmse_change(model: LocalModel) -> float | None:
    """The new model's validation RMSE minus that of the previous one."""
    forecasts = model.forecasts({"new": model.fitted("model"), "old": model.fitted("previous")}, "validation")
    new, old = forecasts.rmse("new"), forecasts.rmse("old")
    return None if new is None or old is None else new - old
