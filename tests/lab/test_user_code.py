"""What a user's rule does is honored, and what goes wrong in it is told to the right people."""

import numpy as np
import pytest

from tests.support.commands import fedload, refusal, summary_of
from tests.support.rules import write_rule


def arguments(fleet, folder, rule, *more):
    quick = [
        "--no-report",
        "--set",
        "baselines=[]",
        "--set",
        "codecs.updates=[]",
        "--set",
        "codecs.models=[]",
    ]
    return "run", "frugal", "--data", fleet, "--out", folder / "run", *quick, "--set", rule, *more


def test_a_change_to_the_weights_in_finish_is_sent(fleet, tmp_path):
    printed = fedload(
        *arguments(fleet, tmp_path, write_rule(tmp_path, "weights[:] = 0.25"), "--set", "codecs.keep=0.5")
    )
    assert set(np.load(tmp_path / "run" / "model.npy")) == {0.25}
    assert "codecs.keep has no effect" in printed


@pytest.mark.parametrize(
    ("backend", "kind"),
    [
        ("sim", "ValueError"),
        *(pytest.param("process", kind, marks=pytest.mark.slow) for kind in ("FedloadError", "SystemExit")),
    ],
)
def test_the_text_of_a_clients_error_reaches_its_owner_and_not_the_server(fleet, tmp_path, backend, kind):
    rule = write_rule(tmp_path, f"raise {kind}('the kettle drew', 2.71)")
    message = refusal(*arguments(fleet, tmp_path, rule, "--backend", backend))
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run/state/server").iterdir())
    assert (b"kettle" in stored, kind.encode() in stored) == (False, True)
    assert f"mine.py, line 6: {kind}: ('the kettle drew', 2.71)" in message
    assert "quorum" not in message
    assert "fedload resume" not in message


def test_a_bug_in_the_servers_half_gets_no_advice_to_resume(fleet, tmp_path):
    message = refusal(*arguments(fleet, tmp_path, write_rule(tmp_path, aggregate="1 / 0")))
    assert "mine.py, line 8: ZeroDivisionError" in message
    assert "fedload resume" not in message + fedload("logs", tmp_path / "run")
    assert summary_of(tmp_path / "run")["status"] == "stopped"
