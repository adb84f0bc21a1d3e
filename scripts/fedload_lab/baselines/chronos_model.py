"""Forecasts by one of Amazon's Chronos models. It runs in a worker, so that the lab never imports PyTorch."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fedload.basics import BAND, Floats
from fedload.errors import FedloadError

_DECILES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


class Context(NamedTuple):
    """What the model is shown for one forecast. NaN marks a gap."""

    readings: Floats
    columns: dict[str, Floats]  # the other columns, over the same steps
    ahead: dict[str, Floats]  # those that are known in advance, over the steps to forecast


def chronos_forecasts(model: str, threads: int, contexts: list[Context], steps: int) -> Floats:
    """The axes are the context, the step ahead, and the forecast followed by the two ends of its band."""
    import torch
    from chronos import Chronos2Pipeline

    pipeline = _load(model)
    torch.set_num_threads(threads)
    torch.manual_seed(0)  # The first Chronos models draw samples.
    inputs: list[Any] = [torch.tensor(context.readings, dtype=torch.float32) for context in contexts]
    if isinstance(pipeline, Chronos2Pipeline) and contexts[0].columns:
        inputs = [
            {
                "target": target,
                "past_covariates": context.columns,
                "future_covariates": context.ahead,
            }
            for target, context in zip(inputs, contexts, strict=True)
        ]
    levels = getattr(pipeline, "quantiles", _DECILES)
    predicted, _ = pipeline.predict_quantiles(inputs, prediction_length=steps, quantile_levels=levels)
    return mean_and_band(
        np.array([each.float().numpy().reshape(steps, -1) for each in predicted], float), levels
    )


def mean_and_band(quantiles: Floats, levels: list[float]) -> Floats:
    """The forecast is the mean of the quantile function, which has a lower RMSE than Chronos's own median.

    That function is taken to be straight between the levels, and flat beyond them.
    """
    ranked = np.sort(quantiles, axis=-1)
    mean = np.trapezoid(ranked[..., [0, *range(len(levels)), -1]], [0, *levels, 1], axis=-1)
    return np.stack([mean, *(ranked[..., levels.index(level)] for level in BAND)], axis=-1)


@lru_cache(maxsize=1)
def _load(model: str) -> Any:
    from chronos import BaseChronosPipeline
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # Its lock would outlive the worker, and Python would warn of that.
    try:
        return BaseChronosPipeline.from_pretrained(model)
    except Exception as error:  # The hub, the folder and the weights each have their own kinds of error.
        cause = str(error).strip().partition("\n")[0][:300]
        raise FedloadError(
            f"pretrained.model: {model} cannot be loaded as a Chronos model. {cause}"
        ) from None
