"""What docs/security.md says that a client sends."""

import re

from tests.support.commands import CHECKOUT


def documented_fields():
    """Each is a pair of a message's name and a field's."""
    page = (CHECKOUT / "docs" / "security.md").read_text()
    section = page.split("## What leaves a client")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE)
    return {(message, field) for message, fields in rows for field in re.findall(r"`(\w+)`", fields)}
