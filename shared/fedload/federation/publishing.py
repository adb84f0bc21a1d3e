"""The server's half of the models' codecs: what a new model becomes, and how a client gets to it."""

from collections.abc import Callable

import numpy as np

from fedload.basics import Tensor
from fedload.federation.blobs import Blobs
from fedload.federation.state import Cluster, Patch, RunState
from fedload.updates.codecs import model_chain
from fedload.updates.patches import FRAME_BYTES, pack_patches, pack_whole


def publish(state: RunState, model: Tensor, before: Cluster | None, blobs: Blobs) -> Cluster:
    """With the model that clients will decode, and the patches that are still smaller than a whole one."""
    chain = model_chain(state.experiment.codecs)
    if not chain.names:
        return Cluster(model=blobs.add_vector(model))
    if before and "difference" in chain.names:
        # With no error feedback: clients train from what was sent, so their next updates hold the rest again.
        sent = chain.send(model, blobs.weights(before.model, len(model)))
        patches = [*before.patches, Patch(base=before.model, body=blobs.add(sent.body), size=len(sent.body))]
    else:
        sent = chain.from_nothing().send(model, np.zeros_like(model))
        patches = [Patch(body=blobs.add(sent.body), size=len(sent.body))]
    while sum(FRAME_BYTES + patch.size for patch in patches) > model.nbytes:
        del patches[0]
    return Cluster(model=blobs.add_vector(sent.values), patches=tuple(patches))


def way_to(cluster: Cluster, held: str, read_blob: Callable[[str], bytes]) -> bytes:
    """The fewest bytes that bring a client from the model with the short hash `held` to the cluster's."""
    for place, patch in reversed(list(enumerate(cluster.patches))):
        if patch.base is None or patch.base.startswith(held):
            return pack_patches(
                [read_blob(each.body) for each in cluster.patches[place:]], patch.base is None
            )
    return pack_whole(read_blob(cluster.model))
