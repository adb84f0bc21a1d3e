"""Tasks and small downloads, packed for the wire."""

import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.errors import FedloadError
from fedload.protocol.envelope import Envelope
from fedload.protocol.plan import Plan, as_xz
from fedload.protocol.tasks import Train
from tests.shared.agent.test_download_cache import PLAN, RECIPE

ATTACHED = st.dictionaries(st.sampled_from(["plan", "model"]), st.binary())


def train(run):
    return Train(id=f"{run.hex()}-12", round=3, plan="0123456789abcdef", model="fedcba9876543210")


@given(st.binary(min_size=4, max_size=4), ATTACHED)
def test_it_comes_back_whole_and_its_size_does_not_depend_on_the_runs_id(run, attached):
    body, sizes = Envelope(train(run), attached).encode()
    assert Envelope.decode(body) == (train(run), attached)
    assert (
        len(body) - sizes.total()
        == len(Envelope(train(bytes(4)), {}).encode()[0])
        < len(train(run).encode()) * 0.6
    )


@given(st.integers(1, 30))
def test_one_that_is_cut_short_is_refused(cut):
    with pytest.raises(FedloadError, match="cut short"):
        Envelope.decode(Envelope(train(bytes(4)), {"plan": PLAN}).encode()[0][:-cut])


def test_a_plan_with_no_functions_is_still_given_to_the_operator_as_xz():
    assert lzma.decompress(as_xz(PLAN)) == PLAN
    assert Plan.decode(as_xz(as_xz(PLAN))).recipe == Plan.decode(PLAN).recipe == RECIPE
