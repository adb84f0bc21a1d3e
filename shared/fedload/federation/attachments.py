"""The downloads that travel along with a task, since asking for each would cost more than it holds."""

from collections.abc import Callable

from fedload.federation.publishing import way_to
from fedload.federation.state import BaseRun, Run
from fedload.protocol.tasks import Blob, Downloads, ModelTask, Task
from fedload.updates.patches import NOTHING

MAX_WEIGHTS = 1000  # For a larger model, one request more makes no difference.
MAX_BYTES = 4096
REQUEST_BYTES = 190  # HTTP's headers, there and back


def attachments(run: BaseRun, client: str, task: Task, read_blob: Callable[[str], bytes]) -> Downloads:
    """The server does not know what a client holds, except that it has nothing before its first round.

    Later on, a model is attached only if sending it in vain would cost less than asking for it.
    """
    if not (isinstance(run, Run) and isinstance(task, ModelTask) and run.setup.size <= MAX_WEIGHTS):
        return {}
    is_coded = bool(run.experiment.codecs.models)
    found: dict[Blob, bytes] = {
        "model": way_to(task.model, run.cluster(client), NOTHING, read_blob)
        if is_coded
        else read_blob(task.model)
    }
    if task.after is None:
        found["plan"] = read_blob(task.plan)
    most = MAX_BYTES if task.after is None else REQUEST_BYTES
    return {blob: body for blob, body in found.items() if len(body) <= most}
