"""The server's side of the model codecs: encoding a new model, and choosing a client's patches."""

from collections.abc import Callable

import numpy as np

from fedload.basics import Tensor
from fedload.experiment.schema import CodecSettings
from fedload.federation.blobs import Blobs
from fedload.federation.state import Cluster, Patch
from fedload.updates.codecs import model_chain
from fedload.updates.patches import FRAME_BYTES, pack_patches, pack_whole


def publish(codecs: CodecSettings, model: Tensor, before: Cluster | None, blobs: Blobs) -> Cluster:
    """Encodes a new model, and returns it as clients will decode it.

    The latest patches are kept for as long as their total size is no more than a whole model's.
    """
    chain = model_chain(codecs)
    if not chain.names:
        return Cluster(model=blobs.add_vector(model))
    if before and "difference" in chain.names:
        # No error feedback is needed. Clients train from the decoded model, so updates restore what it lost.
        sent = chain.send(model, blobs.weights(before.model, len(model)))
        patches = [*before.patches, Patch(base=before.model, body=blobs.add(sent.body), size=len(sent.body))]
    else:
        sent = chain.from_nothing().send(model, np.zeros_like(model))
        patches = [Patch(body=blobs.add(sent.body), size=len(sent.body))]
    while sum(FRAME_BYTES + patch.size for patch in patches) > model.nbytes:
        del patches[0]
    return Cluster(model=blobs.add_vector(sent.values), patches=tuple(patches))


def publish_trained(codecs: CodecSettings, model: Tensor, blobs: Blobs) -> Cluster:
    """Publishes a trained model that follows no other, such as the one that a retraining starts from.

    Codecs that suit a small change would spoil a whole model, so with `difference` it is sent exactly.
    """
    if "difference" in codecs.models:
        return Cluster(model=blobs.add_vector(model))
    return publish(codecs, model, None, blobs)


def way_to(wanted: str, cluster: Cluster, held: str, read_blob: Callable[[str], bytes]) -> bytes:
    """The smallest download that leads from model `held` to model `wanted`. Both are short hashes."""
    # The patches lead only to the cluster's latest model.
    patches = cluster.patches if cluster.model.startswith(wanted) else ()
    for place, patch in reversed(list(enumerate(patches))):
        if patch.base is None or patch.base.startswith(held):
            return pack_patches([read_blob(each.body) for each in patches[place:]], patch.base is None)
    return pack_whole(read_blob(wanted))
