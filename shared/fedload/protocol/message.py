"""A result as it is sent, and the kinds of message that bytes are counted under."""

from typing import Literal, NamedTuple, Self, TypeAlias, get_args

from fedload.protocol.deflate import deflate

Kind: TypeAlias = Literal["plan", "model", "update", "metrics", "polling"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_WORTH_DEFLATING = 400  # Below this many bytes of JSON, the header costs more than is saved.


class Message(NamedTuple):
    route: Literal["update", "report"]
    body: bytes
    headers: dict[str, str]

    @classmethod
    def of(cls, report: bytes, update: bytes | None) -> Self:
        if update is not None:
            return cls("update", report + b"\n" + update, {})
        if len(report) > _WORTH_DEFLATING:
            return cls("report", deflate(report), {"Content-Encoding": "deflate"})
        return cls("report", report, {})
