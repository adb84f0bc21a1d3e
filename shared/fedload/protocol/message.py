"""A result as it is sent."""

from typing import Literal, NamedTuple, Self

from fedload.protocol.deflate import deflate

_WORTH_DEFLATING = 400  # bytes of JSON, below which the header costs more than is saved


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
