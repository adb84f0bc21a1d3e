"""The last step of a masked run's opening, if the weather encoder needs the fleet's moments."""

from dataclasses import dataclass

import numpy as np

from fedload.errors import FedloadError
from fedload.federation.features import count_features
from fedload.federation.phases.base import Closed
from fedload.federation.phases.masked_sum import MaskedSumPhase, Total
from fedload.federation.resources import Resources
from fedload.federation.setting_up import Draft, set_up
from fedload.federation.state import OpeningRun
from fedload.protocol.masking import Inbox
from fedload.protocol.tasks import MaskedMoments, Task, TaskHeader


@dataclass(frozen=True, kw_only=True)
class MaskedMomentsPhase(MaskedSumPhase[OpeningRun]):
    name = "masked_moments"

    draft: Draft

    def lengths(self, run: OpeningRun) -> tuple[int, int]:
        """The moments are a symmetric matrix, so only its upper half is sent."""
        return self._size * (self._size + 1) // 2, 0

    def vector_task(self, run: OpeningRun, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        return MaskedMoments(**header, layout=self.draft.layout, inbox=inbox)

    def complete(self, run: OpeningRun, total: Total, resources: Resources) -> Closed:
        moments, upper = np.zeros((self._size, self._size)), np.triu_indices(self._size)
        moments[upper] = moments.T[upper] = total.numbers
        return Closed(set_up(run, self.draft, [tuple(map(tuple, moments.tolist()))], resources))

    def void(self, run: OpeningRun, reason: str) -> Closed:
        raise FedloadError(f"The weather features could not be scaled, since {reason}.")

    @property
    def _size(self) -> int:
        return count_features(self.draft.layout) + 2  # The moments also hold the count and the output.
