"""Joins the client half of an aggregation rule to local training."""

import numpy as np

from fedload.basics import Floats, Mask, Tensor
from fedload.client.own_trainer import OwnTrainer
from fedload.client.trainer import Trainer, Training
from fedload.errors import DisclosableError
from fedload.federation.rules.base import ClientHalf, Rule
from fedload.protocol.buffers import is_sound


def train_with_half(
    trainer: Trainer | OwnTrainer,
    start: Tensor,
    shared: Mask,
    rule: Rule,
    half: ClientHalf,
    learning_rate: float,
) -> tuple[Training, Floats]:
    """Also returns the client half's extra values. The client half sees only shared weights."""

    def correct(gradient: Tensor, weights: Tensor) -> Tensor:
        current = weights[shared]
        current.flags.writeable = False  # A change to this copy would be lost silently.
        gradient[shared] = half.correct(gradient[shared], current)
        return gradient

    last = trainer.train(start, correct)
    trained = last.weights[shared]
    extra = half.finish(trained, last.steps, learning_rate)
    extra = np.empty(0) if extra is None else extra
    if len(extra) != rule.extra_values(int(shared.sum())) or not np.isfinite(extra).all():
        raise DisclosableError(
            "The client half's `finish` must return finite values, as many as the rule's `extra_values`. "
            "To send other weights, change them in place."
        )
    if not is_sound(trained):
        raise DisclosableError(
            "The client half's `finish` left weights that are not finite, or far too large."
        )
    last.weights[shared] = trained
    return last, extra
