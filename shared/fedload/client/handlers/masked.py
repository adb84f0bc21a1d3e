"""The tasks of a masked run. Each does the work of a plain task, and puts what it finds into a masked sum."""

import logging
from contextlib import suppress

import numpy as np

from fedload.basics import Floats
from fedload.client.handlers.evaluate import validation_error
from fedload.client.handlers.finish import finish
from fedload.client.handlers.survey import survey
from fedload.client.handlers.train import train_change
from fedload.client.identity import Client
from fedload.client.local_model import LocalModel
from fedload.client.masked_sum import MaskedSum, forget_sums
from fedload.client.outcome import Outcome
from fedload.client.own_results import OwnResults
from fedload.client.store import ClientStore
from fedload.errors import DisclosableError, DivergedError
from fedload.evaluation.fleet import fleet_numbers
from fedload.hashing import random_stream
from fedload.privacy.noise import clip_to_units
from fedload.privacy.vectors import round_at_random
from fedload.protocol.buffers import is_sound
from fedload.protocol.masking import MAX_CHANGE
from fedload.protocol.results import Done
from fedload.protocol.tasks import (
    Downloads,
    FinishPrivately,
    JoinSum,
    MaskedEvaluate,
    MaskedMoments,
    MaskedScores,
    MaskedTrain,
    ShareSeeds,
    Unmask,
)

log = logging.getLogger(__name__)


def handle_join(task: JoinSum, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    return MaskedSum(task, task.terms.purpose, client, store).join(task)


def handle_share(task: ShareSeeds, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    return MaskedSum(task, task.purpose, client, store).share(task)


def handle_unmask(task: Unmask, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    return MaskedSum(task, task.purpose, client, store).unmask(task)


def handle_masked_moments(
    task: MaskedMoments, client: Client, blobs: Downloads, store: ClientStore
) -> Outcome:
    moments = np.array(survey(client.windows(task.layout)).moments)
    return MaskedSum(task, "moments", client, store).send(
        task.inbox, moments[np.triu_indices(len(moments))].tolist()
    )


def handle_masked_train(task: MaskedTrain, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    masked_sum, model = MaskedSum(task, "train", client, store), LocalModel(task, client, blobs, store)
    rounding = random_stream(model.recipe.seed, "rounding", task.round, client.name)
    if noise := masked_sum.terms.noise:
        # Even a failure would tell the server something about the readings, so a broken update becomes zero.
        values: Floats = np.zeros(noise.length)
        with suppress(DivergedError):
            change, _ = train_change(task, client, model, blobs, store)
            found = np.concatenate([change.end.astype(np.float64) - change.start, change.extra])
            values = found if is_sound(found) else values
        if not values.any():
            log.info("training diverged, so this device sends only noise; lower the learning rate")
        return masked_sum.send(task.inbox, [], clip_to_units(values, noise, rounding))
    change, trained = train_change(task, client, model, blobs, store)
    difference = change.end.astype(np.float64) - change.start
    if not is_sound(change.end):
        raise DisclosableError("The update has a weight that is far too large. Lower the learning rate.")
    windows = model.learner.windows
    sample_weight = min(windows.samples("train") / model.recipe.layout.max_samples("train"), 1)
    values = np.concatenate([sample_weight * difference, change.extra])
    numbers = [sample_weight, sample_weight * trained.loss, float(np.sum(np.abs(values) > MAX_CHANGE))]
    return masked_sum.send(
        task.inbox,
        numbers,
        round_at_random(values.clip(-MAX_CHANGE, MAX_CHANGE) * masked_sum.terms.scale, rounding),
    )


def handle_masked_evaluate(
    task: MaskedEvaluate, client: Client, blobs: Downloads, store: ClientStore
) -> Outcome:
    # A client with nothing to add leaves the sum, since it would not help to hide the others.
    if (rmse := validation_error(LocalModel(task, client, blobs, store))) is None:
        raise DisclosableError("No validation point has a forecast from every baseline.")
    return MaskedSum(task, "evaluate", client, store).send(task.inbox, [rmse])


def handle_finish_privately(
    task: FinishPrivately, client: Client, blobs: Downloads, store: ClientStore
) -> Outcome:
    forget_sums(store)
    model = LocalModel(task, client, blobs, store)
    finished = finish(task, client, model, store)
    OwnResults(survey=survey(model.learner.windows), finished=finished).write(client.storage, task.run)
    return Outcome(Done())


def handle_masked_scores(task: MaskedScores, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    finished = OwnResults.of_run(client.storage, task.run).finished
    if not (scores := finished.scores.get("test")):
        raise DisclosableError("No test point has a forecast from every baseline.")
    numbers = fleet_numbers(scores, finished.csv_bytes, finished.compressed_bytes)
    return MaskedSum(task, "scores", client, store).send(task.inbox, list(numbers.values()))
