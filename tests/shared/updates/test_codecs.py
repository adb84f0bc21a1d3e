import zlib
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fedload.client.store import ClientStore, StoredVector
from fedload.errors import FedloadError
from fedload.experiment.schema import CodecSettings
from fedload.federation.blobs import Blobs
from fedload.federation.publishing import publish, way_to
from fedload.updates.codecs import Chain, model_chain
from fedload.updates.patches import unpack
from fedload.updates.pipeline import Change, decode_change, encode_change
from fedload.updates.transform import most_bytes
from tests.support.fleets import tiny_experiment

CHAINS = [
    [*change, *precision, *packing]
    for change, precision, packing in product(
        [[], ["difference"], ["difference", "top_k"]],
        [[], ["float16"], ["int8"], ["int4"]],
        [[], ["deflate"]],
    )
]
vectors = arrays(np.float32, st.integers(1, 600), elements=st.floats(-100, 100, width=32))


def floats(*values):
    return np.array(values, np.float32)


def test_by_hand():
    held = floats(10, 10, 10, 10)
    sent = Chain(["int8", "top_k", "difference"], keep=0.5).send(floats(10.5, -117, 12.4, 9), held)
    assert sent.body == bytes([0b0110_0000]) + floats(1).tobytes() + bytes([0, 129])
    assert sent.values.tolist() == [10, -117, 12, 10]
    assert Chain(["int4"]).send(floats(7, -7, 2.2), held[:3]).body == floats(1).tobytes() + bytes(
        [0xE0, 0x90]
    )
    assert Chain(["float16"]).send(floats(1, 1e9), held[:2]).values.tolist() == [1, 65504]
    assert zlib.decompress(Chain(["deflate"]).send(held, held).body) == held.tobytes()


@given(vectors, st.sampled_from([("int8", 254), ("int4", 14), ("float16", 2048), ("deflate", np.inf)]))
def test_the_error_is_within_half_a_step(values, case):
    received = Chain([case[0]]).send(values, values).values
    assert np.abs(received - values).max() <= 1.001 * np.abs(values).max() / case[1] + 1e-7


@given(vectors, st.sampled_from(CHAINS), st.floats(0.01, 1))
def test_no_chain_passes_the_limit_on_a_body(values, names, keep):
    assert len(Chain(names, keep).send(values, -values).body) <= most_bytes(len(values))


def test_error_feedback_sends_everything_in_the_end(tmp_path):
    codecs, zeros = CodecSettings(updates=("difference", "top_k"), keep=0.25), np.zeros(4, np.float32)
    total = zeros
    for task in range(1, 101):
        residual = StoredVector(ClientStore(tmp_path, task, task - 1), "residual")
        body = encode_change(Change(zeros, floats(8, 4, 2, 1), floats(7)), codecs, residual)
        _, received, extra = decode_change(body, zeros, codecs, extra_values=1)
        assert (np.count_nonzero(received), extra.tolist()) == (1, [7])
        total = total + received
    assert ((total <= [800, 400, 200, 100]) & (total > [780, 380, 180, 80])).all()


@given(st.sampled_from(CHAINS), st.binary(max_size=60), st.integers(0, 40), st.integers(0, 9))
def test_any_bytes_decode_to_finite_weights_or_are_refused(names, noise, at, cut):
    chain, held = Chain(names, 0.5), np.arange(9, dtype=np.float32)
    good = chain.send(-held, held).body
    for body in noise, zlib.compress(noise), good[:at] + noise[:cut] + good[at + cut :]:
        with suppress(FedloadError):
            values = chain.receive(body, held)
            assert values.shape == (9,)
            assert np.isfinite(values).all()


@pytest.mark.parametrize("names", CHAINS[1:], ids="+".join)
def test_a_client_reaches_the_same_bits_from_any_earlier_model(names):
    codecs = tiny_experiment(codecs__models=names).codecs
    random, blobs, cluster = np.random.default_rng(0), Blobs({}.get), None
    model, held, sizes = random.normal(size=500).astype(np.float32), {"none": b""}, []
    for _ in range(30):
        cluster = publish(codecs, model + random.normal(0, 0.1, 500).astype(np.float32), cluster, blobs)
        model, wanted = blobs.weights(cluster.model, 500), blobs.read(cluster.model)
        ways = {name: way_to(cluster.model, cluster, name, blobs.read) for name in held}
        assert all(unpack(ways[name], held[name], model_chain(codecs), 500) == wanted for name in held)
        held[cluster.model[:16]] = wanted
        sizes += map(len, ways.values())
    assert max(sizes) <= 2001
    assert sizes[-1] < 1100 or not {"float16", "int8", "int4", "top_k"} & set(names)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["top_k"], "needs difference"), (["int8", "float16"], "only one of"), (["zip"], "'zip' is not one of")],
)
def test_a_chain_that_makes_no_sense_is_refused(names, message):
    with pytest.raises(FedloadError, match=message):
        tiny_experiment(codecs__updates=names)
