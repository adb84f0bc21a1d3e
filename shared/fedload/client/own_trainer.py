"""Runs a user's trainer on one client, and checks what it returns."""

import io
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.client.descent import Correction
from fedload.client.local_model import LocalModel
from fedload.client.store import ClientStore
from fedload.client.trainer import Training
from fedload.client.trainers import LocalClient, TrainerResult
from fedload.errors import DisclosableError, DivergedError
from fedload.protocol.own_values import checked_arrays, checked_numbers
from fedload.protocol.results import MAX_NUMBER
from fedload.user_code import UserFiles, load_object, user_code_errors


class OwnTrainer(NamedTuple):
    model: LocalModel
    store: ClientStore
    user_files: UserFiles

    def train(self, start: Tensor, correct: Correction | None = None) -> Training:
        client, result = self._call(start, correct, is_final=False)
        change = client.as_weights(result.change, "A trainer's change")
        weights = self.model.learner.runtime.constrain(client.with_shared_statistics(start + change))
        loss = (
            fmean(client.losses)
            if client.losses
            else client.gradient(start, next(client.batches(1)), personal=True)[1]
        )
        if not (np.isfinite(weights).all() and abs(loss) < MAX_NUMBER):
            raise DivergedError("The trainer's change or loss is not finite. Lower the learning rate.")
        if result.personal is not None and not self.model.recipe.personalization.epochs:
            raise DisclosableError(
                "The trainer's personal model is scored as the method personal, which a run has only if "
                "personalization.epochs is not empty."
            )
        metrics = checked_numbers(result.metrics, "A trainer")
        self._save(checked_arrays(client.memory, "A trainer's memory"))
        if result.personal is not None:
            self.store.put("has-personal", b"1")
        return Training(weights, loss, len(client.losses), metrics)

    def personal_model(self, start: Tensor) -> Tensor | None:
        """Calls the trainer once more with the final model, for the personal model that it may return."""
        if not self.model.learner.windows.samples("train"):
            return None
        client, result = self._call(start, None, is_final=True)
        if result.personal is None and self.store.get("has-personal"):
            raise DisclosableError("The trainer must return its personal model when client.is_final too.")
        if result.personal is None:
            return None
        personal = client.with_statistics(client.as_weights(result.personal, "A personal model"))
        if not np.isfinite(personal).all():
            raise DivergedError("The trainer's personal model is not finite. Lower the learning rate.")
        return self.model.learner.runtime.constrain(personal)

    def _call(
        self, start: Tensor, correct: Correction | None, is_final: bool
    ) -> tuple[LocalClient, TrainerResult]:
        model, name = self.model, self.model.recipe.training.trainer
        trainer, options = load_object(name, self.user_files), model.recipe.trainer_options or {}
        client = LocalClient(
            model.trainer,
            start,
            model.recipe.layers,
            model.is_shared,
            self._load(),
            correct=correct,
            is_final=is_final,
        )
        # NumPy's warnings are off, since the checks on the result name the cause.
        with user_code_errors(name), np.errstate(over="ignore", invalid="ignore"):
            result = (
                trainer(**options).train(client) if isinstance(trainer, type) else trainer(client, **options)
            )
        if not isinstance(result, TrainerResult | np.ndarray):
            raise DisclosableError(
                f"{name} must return its change or a TrainerResult, not {type(result).__name__}."
            )
        if not isinstance(client.memory, dict):
            raise DisclosableError("A trainer's memory must stay a dict of arrays.")
        return client, result if isinstance(result, TrainerResult) else TrainerResult(result)

    def _load(self) -> dict[str, Floats]:
        if not (content := self.store.get("trainer")):
            return {}
        names, *arrays = np.load(io.BytesIO(content)).values()
        return dict(zip(names.tolist(), arrays, strict=True))

    def _save(self, memory: dict[str, Floats]) -> None:
        np.savez(content := io.BytesIO(), np.array(list(memory), str), *memory.values())
        self.store.put("trainer", content.getvalue())
