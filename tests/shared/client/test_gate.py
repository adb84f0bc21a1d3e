"""What may leave a client. The `process` tests hold real traffic to the same list."""

from typing import Literal

import pytest

from fedload.client import gate
from fedload.client.outcome import Outcome
from fedload.errors import DamagedFileError, DisclosableError, FedloadError
from fedload.privacy.policy import LAB_POLICY, Policy
from fedload.protocol.message import split_message
from fedload.protocol.results import Evaluated, Registration, Result, Surveyed, TaskReport, Trained
from fedload.protocol.tasks import Evaluate, Survey, Train
from tests.support.disclosure import documented_fields
from tests.support.fleets import make_layout

TASK = Evaluate(id="00000000-1", round=1, plan="", model="")
SURVEY = Survey(id="00000000-1", round=0, layout=make_layout(0, 1, 2, 3), summary=False)


class Readings(Result):
    kind: Literal["evaluate"] = "evaluate"
    values: tuple[float, ...]


def test_the_manual_lists_exactly_what_the_gate_lets_through():
    sent = {(kind.__name__, field) for kind, fields in gate.DISCLOSED.items() for field in fields}
    sent |= {(kind.__name__, field) for kind in (Registration, TaskReport) for field in kind.model_fields}
    assert documented_fields() == sent


@pytest.mark.parametrize(
    "outcome", [Outcome(Readings(values=(2.71,))), Outcome(Trained(loss=2.71)), Outcome(Evaluated(), b"2.71")]
)
def test_what_the_task_did_not_ask_for_is_withheld(outcome):
    body = b"".join(split_message(gate.release(TASK, outcome, LAB_POLICY).message((0, 0)).body, 1000, True))
    assert (b"does not disclose" in body, b"2.71" in body) == (True, False)


@pytest.mark.parametrize(
    ("task", "result", "is_sent"),
    [
        (TASK, Evaluated(rmse=2.71), False),
        (Train(id="00000000-1", round=1, plan="", model=""), Trained(loss=2.71), False),
        (SURVEY, Surveyed(train=271, validation=1, test=1), False),
        (SURVEY, Surveyed(train=1, validation=1, test=1, summary=(2.71,)), False),
        (SURVEY, Surveyed(train=1, validation=0, test=1), True),
    ],
)
def test_by_default_a_device_sends_nothing_of_its_own_load(task, result, is_sent):
    released = gate.release(task, Outcome(result), Policy()).result
    assert released == result if is_sent else "--allow-plain" in released.message


def test_a_field_that_is_not_listed_is_withheld(monkeypatch):
    outcome = Outcome(Evaluated(rmse=2.71))
    assert gate.release(TASK, outcome, LAB_POLICY) == outcome
    monkeypatch.setitem(gate.DISCLOSED, Evaluated, set())
    assert (
        gate.release(TASK, outcome, LAB_POLICY).result.message
        == "The client does not disclose Evaluated.rmse."
    )


@pytest.mark.parametrize(
    ("error", "message", "is_lasting"),
    [
        (ValueError("2.71"), "ValueError; see the client's log.", False),
        (FedloadError("2.71"), "FedloadError; see the client's log.", True),
        (DamagedFileError("/home/someone"), "DamagedFileError; see the client's log.", False),
        (DisclosableError("Training diverged."), "Training diverged.", True),
    ],
)
def test_an_errors_text_stays_unless_it_is_marked_disclosable(error, message, is_lasting):
    failure = gate.release(TASK, error, LAB_POLICY).result
    assert (failure.message, failure.is_lasting) == (message, is_lasting)
