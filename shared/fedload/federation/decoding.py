"""From the bytes that clients sent to the updates that a rule takes."""

from collections.abc import Mapping

import numpy as np

from fedload.basics import Floats
from fedload.federation.blobs import Blobs
from fedload.federation.rules.base import Update
from fedload.federation.state import RunState
from fedload.updates.codecs import update_chain
from fedload.updates.encoding import read_update


def decode_updates(state: RunState, bodies: Mapping[str, bytes], blobs: Blobs) -> list[Update]:
    """The state must already hold the round's results."""
    chain, updates = update_chain(state.experiment.codecs), []
    for client, body in bodies.items():
        start = shared_part(state, state.cluster(client).model, blobs).astype(np.float32)
        weights, extra = read_update(body, chain, start, state.extra_values)
        trained = state.trained[client]
        updates.append(
            Update(
                client,
                weights.astype(np.float64),
                samples=state.surveys[client].train,
                extra=extra.astype(np.float64),
                importance=np.array(trained.importance or ()),
                r2=trained.r2 or 0,
            )
        )
    return updates


def shared_part(state: RunState, model: str, blobs: Blobs) -> Floats:
    """A stored model's weights, without those of any private layers."""
    return blobs.weights(model, state.size)[state.shared_weights()].astype(np.float64)
