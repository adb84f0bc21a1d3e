"""The training loss: a built-in one for the forecast, and the pinball loss for each end of a band.

The functions take NumPy's or TensorFlow's arrays. An error is the target less the output.
"""

from typing import Any

from fedload.basics import BAND, BAND_WEIGHT

LOSSES = "mse", "mae", "huber"


def loss_factors(errors: Any, is_over: Any) -> Any:
    """Each output's squared or pinball loss is its error times this. `is_over` is 1 where it is negative."""
    if errors.shape[-1] == 1:
        return errors
    return errors * [1.0, 0.0, 0.0] + band_slopes(is_over)


def band_slopes(is_over: Any) -> Any:
    """The pinball losses' slopes by the errors. The forecast's own entry is zero."""
    return ([0.0, *BAND] - is_over) * [0.0, BAND_WEIGHT, BAND_WEIGHT]


def robust_loss(errors: Any, slopes: Any, name: str) -> Any:
    """`slopes` holds the errors' signs for `mae`, and the errors clipped to Huber's delta for `huber`."""
    return slopes * (errors - slopes / 2) if name == "huber" else slopes * errors
