"""The training loss: the squared error for the forecast, and the pinball loss for each end of a band."""

from typing import Any

from fedload.basics import BAND, BAND_WEIGHT


def loss_factors(errors: Any, is_over: Any) -> Any:
    """Each output's loss is its error times this factor. The arguments are NumPy's or TensorFlow's arrays.

    An error is the target less the output, and `is_over` is 1 where it is negative and 0 elsewhere.
    """
    if errors.shape[-1] == 1:
        return errors
    return errors * [1.0, 0.0, 0.0] + ([0.0, *BAND] - is_over) * [0.0, BAND_WEIGHT, BAND_WEIGHT]
