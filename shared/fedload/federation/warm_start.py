"""Whether a run may start from the weights of an earlier one."""

import json

from fedload.errors import FedloadError
from fedload.models.spec import Layer
from fedload.protocol.plan import Recipe
from fedload.series.encoders import ENCODERS
from fedload.series.layout import Layout


def require_same_model(earlier: Recipe, layout: Layout, layers: tuple[Layer, ...], name: str) -> None:
    """`name` says which model the earlier one is, for the message."""
    if earlier.personalization.has_private_weights:
        raise FedloadError(f"{name} had private layers, so it is not a whole one.")
    if _inputs(earlier.layout) != _inputs(layout):
        raise FedloadError(
            f"{name} takes other inputs. It had the columns {[*earlier.layout.columns]}"
            + f", and model.features = {json.dumps(earlier.layout.features)}" * (layout.encoder == "profile")
            + "."
        )
    if earlier.layers != layers:
        raise FedloadError(f"{name} has other layers. Give this one the same model settings.")


def has_trained_further(earlier: Recipe, layout: Layout) -> bool:
    """Whether the earlier run trained on a time that this one holds out."""
    held_out_from, end = layout.boundaries[1], layout.boundaries[-1]
    return held_out_from < min(earlier.layout.span("train")[1], end)


def _inputs(layout: Layout) -> tuple[list[str], tuple[str, ...]]:
    return ENCODERS[layout.encoder].feature_names(layout), layout.features
