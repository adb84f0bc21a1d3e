"""A line that appears only if a model takes long to build."""

from collections.abc import Callable
from threading import Timer
from typing import Self

from fedload.protocol.operator import Progress

PATIENCE_SECONDS = 8
_NOTICE = "Building the model. A large one can take minutes, and the result is cached for later runs."


class BuildNotice:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._timer = Timer(PATIENCE_SECONDS, say, [_NOTICE])
        self._timer.daemon = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def start(self) -> None:
        if self._timer.ident is None:
            self._timer.start()

    def watch(self, progress: Progress) -> None:
        """The server builds the model once every client has answered the survey."""
        if progress.round or progress.run.has_ended:
            self._timer.cancel()
        elif progress.stage in ("survey", "masked_moments") and not progress.waiting_for:
            self.start()
