"""The one policy for trying the server again, which clients and the operator share."""

import math
from collections.abc import Callable

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

FIRST_WAIT_SECONDS = 0.2


def retrying(
    is_temporary: Callable[[BaseException], bool], longest_wait: float, patience: float = math.inf
) -> Retrying:
    """Retries temporary errors for up to `patience` seconds, doubling the wait. Other errors are raised."""
    return Retrying(
        retry=retry_if_exception(is_temporary),
        wait=wait_exponential(FIRST_WAIT_SECONDS, max=longest_wait),
        stop=stop_after_delay(patience),
        reraise=True,
    )
