"""The models in a run folder, for clients of the run and for meters that it never saw."""

from functools import cached_property

import numpy as np

from fedload.client.runtime import open_plan
from fedload.client.stored_model import StoredModel
from fedload.series.readings import Meter
from fedload.series.times import format_duration
from fedload_lab.runs.folder import RunFolder


class RunModels:
    def __init__(self, run: RunFolder) -> None:
        self._run, self._summary = run, run.complete_summary()
        self.recipe = run.plan().recipe
        # A pilot's clients keep their own models, so its folder has only the global one.
        self.clients = list(self._summary.roles) if run.clients.exists() else []

    def of(self, client: str) -> StoredModel:
        run, (_, runtime) = self._run, open_plan(self._plan, self._run.user_files())
        if client not in self._summary.roles or not self.clients:
            return StoredModel(self.recipe, runtime, run.read_weights("model.npy", self.recipe.size))
        feeding = run.feeding(client)
        if feeding.level is None and (scored := run.forecasts(client)["y"]).size:  # Format 1 has no level.
            feeding = feeding.model_copy(update={"level": float(np.abs(scored).mean())})
        personal = run.read_weights(f"clients/{client}/personal.npy", self.recipe.size)
        is_adaptive = self.recipe.personalization.adaptive
        shared = run.read_weights(f"clients/{client}/shared.npy", self.recipe.size) if is_adaptive else None
        return StoredModel(self.recipe, runtime, personal, shared, feeding)

    def meter(self, client: str | None) -> Meter:
        """What a file is read as. A new meter is taken to have the calendar of the run's first client."""
        if self.clients:
            return self._run.feeding(client if client in self.clients else self.clients[0]).meter
        step, ahead = format_duration(self.recipe.layout.step), self.recipe.layout.known_ahead
        return Meter.model_construct(timezone="", unit=self._summary.unit, step=step, known_ahead=ahead)

    @cached_property
    def _plan(self) -> bytes:
        return self._run.plan_file.read_bytes()
