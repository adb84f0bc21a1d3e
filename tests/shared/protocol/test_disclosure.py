"""docs/security.md must list exactly what a client can send."""

import re
from typing import get_args

from fedload.protocol.results import Registration, Report, Result
from tests.support.commands import CHECKOUT


def test_the_list_of_what_leaves_a_client_is_whole():
    section = (
        (CHECKOUT / "docs" / "security.md").read_text().split("## What leaves a client")[1].split("\n## ")[0]
    )
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE)
    listed = {(message, field) for message, fields in rows for field in re.findall(r"`(\w+)`", fields)}
    messages = [Registration, Report, *get_args(get_args(Result)[0])]
    sent = {(message.__name__, field) for message in messages for field in message.model_fields}
    assert listed == {(message, field) for message, field in sent if field != "kind"}
