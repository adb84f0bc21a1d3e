"""A result as it is sent, and the kinds of message that bytes are counted under."""

from typing import Literal, NamedTuple, Self, TypeAlias, get_args

from fedload.protocol.packing import pack, unpack_first

Kind: TypeAlias = Literal["plan", "model", "update", "metrics", "polling"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_PACKED = b"\0"  # No JSON starts with this byte.


class Message(NamedTuple):
    route: Literal["update", "report"]
    body: bytes

    @classmethod
    def of(cls, report: bytes, update: bytes | None) -> Self:
        return cls("report" if update is None else "update", _PACKED + pack(report) + (update or b""))


def split_message(body: bytes, most: int, has_update: bool) -> tuple[bytes, bytes]:
    """The report and the update. Other programs than fedload's client may send the report as plain JSON."""
    if body.startswith(_PACKED):
        return unpack_first(body[1:], most)
    report, _, update = body.partition(b"\n") if has_update else (body, b"", b"")
    return report, update
