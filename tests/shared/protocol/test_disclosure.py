"""docs/security.md must list exactly what a client can send. The `process` tests hold it to real traffic."""

from typing import get_args

from fedload.protocol.results import Registration, Report, Result
from tests.support.disclosure import documented_fields


def test_the_list_of_what_leaves_a_client_is_whole():
    messages = [Registration, Report, *get_args(get_args(Result)[0])]
    sent = {(message.__name__, field) for message in messages for field in message.model_fields}
    assert documented_fields() == {(message, field) for message, field in sent if field != "kind"}
