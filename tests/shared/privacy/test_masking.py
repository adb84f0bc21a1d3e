"""Masked sums against plain integer sums, and their parts against published values."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from fedload.privacy import ciphers, shamir
from fedload.privacy.graph import Graph, graph_for, sparse_graph
from fedload.privacy.masking import Masker, Seeds, unmask
from fedload.privacy.vectors import MAX_NUMBER, VectorSum, decode_vector, encode_vector, round_at_random
from fedload.protocol.masking import MAX_CHANGE, Terms

CONTEXT = b"a sum"


class Group:
    """Clients that have exchanged their keys and boxes. Those in `silent` sent no boxes."""

    def __init__(self, graph, vectors, numbers, silent=()):
        self.graph, self.numbers = graph, numbers
        self.maskers = {client: Masker(Seeds.new(), CONTEXT) for client in range(graph.size)}
        public = {client: masker.public_keys() for client, masker in self.maskers.items()}
        self.keys = {client: keys for client, keys in public.items() if client not in silent}
        self.boxes, self.masked = {client: {} for client in public}, {}
        for client in self.keys:
            near, masker = {each: public[each] for each in graph.neighbors(client)}, self.maskers[client]
            for each, box in zip(near, masker.seal_shares(client, near, graph.threshold), strict=True):
                self.boxes[each][client] = box
            senders = {each: keys for each, keys in near.items() if each not in silent}
            self.masked[client] = masker.mask(client, senders, vectors[client], numbers)

    def total(self, survivors, helpers=None):
        total = VectorSum(len(self.masked[survivors[0]]), self.numbers)
        for client in survivors:
            total.add(self.masked[client])
        dropped = set(self.keys) - set(survivors)
        revealed = {
            each: self.maskers[each].reveal(self.keys, self.boxes[each], dropped)
            for each in helpers or survivors
        }
        is_done = unmask(total, CONTEXT, self.graph, self.keys, set(survivors), revealed)
        return decode_vector(total.words(), self.numbers) if is_done else None


def values_of(size):
    random = np.random.default_rng(size)
    numbers, weights = (
        random.integers(-(2**40), 2**40, (size, 2)) / 4,
        random.integers(-(10**6), 10**6, (size, 9)),
    )
    return numbers, weights, [encode_vector(*each) for each in zip(numbers.tolist(), weights, strict=True)]


@pytest.mark.parametrize("silent", [(), (2,)])
def test_the_sum_is_exact_for_every_allowed_set_of_dropouts_and_impossible_for_the_others(silent):
    numbers, weights, vectors = values_of(7)
    group = Group(graph_for(7, 2), vectors, 2, silent)
    for count in range(1, len(group.keys) + 1):
        for survivors in map(list, itertools.combinations(group.keys, count)):
            total = group.total(survivors)
            assert (total is not None) == (count >= 4)
            if total:
                assert (total[0], total[1].tolist()) == (
                    numbers[survivors].sum(0).tolist(),
                    weights[survivors].sum(0).tolist(),
                )


def test_a_sparse_graph_survives_dropouts_before_and_after_the_vectors():
    _, weights, vectors = values_of(100)
    order = np.random.default_rng(0).permutation(100).tolist()
    group = Group(graph_for(100, 5), vectors, 2, silent=order[:5])
    assert group.graph.degree < 40
    np.testing.assert_array_equal(group.total(order[30:], order[34:])[1], weights[order[30:]].sum(0))


@pytest.mark.parametrize("sign", [1, -1])
def test_2000_clients_with_the_largest_values_do_not_wrap(sign):
    scale = Terms(purpose="train", round=1, size=2000, min_group=5).scale
    weights = round_at_random(np.full(3, sign * MAX_CHANGE * scale), np.random.default_rng(0))
    group = Group(Graph(2000, 2, 1), [encode_vector([sign * 1e300], weights)] * 2000, 1)
    numbers, total = group.total(list(range(2000)))
    assert (numbers, (total / scale).tolist()) == ([sign * 2000 * MAX_NUMBER], [sign * 2000 * MAX_CHANGE] * 3)


def test_a_masked_vector_has_random_bits():
    masked = Group(graph_for(3, 2), [encode_vector([0] * 500, np.zeros(2000, int))] * 3, 500).masked[0]
    shares = np.unpackbits(masked.view(np.uint8)).reshape(-1, 128).mean(axis=0)
    assert np.abs(shares - 0.5).max() < 0.12  # That is 7.6 standard deviations.


@given(secret=st.integers(0, shamir.PRIME - 1), threshold=st.integers(2, 6), order=st.permutations(range(8)))
def test_the_threshold_gives_the_secret_and_one_share_fewer_fits_any_secret(secret, threshold, order):
    shares = dict(zip(order, shamir.split(secret, threshold, order), strict=True))
    assert shamir.combine({holder: shares[holder] for holder in order[:threshold]}) == secret
    fewer, last = {holder: shares[holder] for holder in order[: threshold - 1]}, order[-1]
    assert shamir.combine(fewer) != secret
    # The secret is linear in the missing share, so some value of that share gives any other secret.
    at_0, at_1 = (shamir.combine(fewer | {last: value}) for value in (0, 1))
    forged = (12345 - at_0) * pow(at_1 - at_0, -1, shamir.PRIME) % shamir.PRIME
    assert shamir.combine(fewer | {last: forged}) == 12345


def test_every_bit_of_a_seed_and_of_the_context_changes_the_mask():
    def mask(seed, context):
        return Masker(Seeds(1, 2, seed, 3), context).mask(0, {}, np.zeros(4, "<u4"), 0).tobytes()

    masks = [mask(0, bytes(32)), *(mask(1 << bit, bytes(32)) for bit in range(128))]
    masks += [mask(0, (1 << bit).to_bytes(32)) for bit in range(256)]
    assert len(set(masks)) == len(masks)
    assert len({ciphers.public_bytes(ciphers.private_key(1 << bit, CONTEXT)) for bit in range(128)}) == 128


def test_the_vectors_of_rfc_7748_and_rfc_8439():
    alice = X25519PrivateKey.from_private_bytes(
        bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
    )
    bob = bytes.fromhex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")
    assert (
        ciphers.agree(alice, bob).hex() == "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"
    )
    stream = "76b8e0ada0f13d90405d6ae55386bd28bdd219b8a08ded1aa836efcc8b770dc7"
    assert ciphers.key_stream(bytes(32), 8).tobytes().hex() == stream
    assert (ciphers.is_public_key(bob), ciphers.is_public_key(bytes(32))) == (True, False)


def test_only_its_receiver_opens_a_box():
    group = Group(graph_for(3, 2), values_of(3)[2], 2)
    with pytest.raises(InvalidTag):
        group.maskers[2].reveal(group.keys, {0: group.boxes[1][0]}, ())


@pytest.mark.parametrize(
    ("size", "dropping", "expected"),
    [
        (10, 0.05, (2, 2)),
        (100, 0.05, (12, 6)),
        (1000, 0.05, (30, 17)),
        (10, 0.33, (6, 2)),
        (100, 0.33, (28, 6)),
        (1000, 0.33, (72, 24)),
    ],
)
def test_neighbors_and_thresholds_are_near_those_of_googles_federated_compute(size, dropping, expected):
    # Google has 4 neighbors where we have 6. Three dropouts could leave only one of four.
    assert sparse_graph(size, Fraction(str(dropping)))[1:] == expected
