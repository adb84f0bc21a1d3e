"""Fine-tuning a model of one weight, which is added to the usual load."""

import numpy as np
import pytest

from fedload.client.learner import Learner
from fedload.client.personalization import personalize
from fedload.experiment.schema import PersonalizationSettings
from fedload.series.windows import Windows
from tests.support.fleets import make_layout, make_readings


class Constant:
    batch_size, output_shape, draws, statistics = 16, (1, 1), 0, 0

    def constrain(self, weights):
        return weights

    def predict(self, weights, inputs):
        return np.full((len(inputs), 1, 1), weights[0])

    def gradient(self, weights, inputs, targets, sample_weight, error_scale):
        errors = weights[0] - targets
        return np.array([2 * (sample_weight * errors).sum()], np.float32), float(
            (sample_weight * errors**2).sum()
        )


def personal_weight(validation_load, checked=True, min_samples=1):
    """The global model says 0, and the training period says 1."""
    power = np.concatenate([[0], np.ones(199), np.full(96, validation_load)])
    learner = Learner(
        Constant(), Windows(make_readings(power), make_layout(0, 200, 296, 296, min_samples=min_samples))
    )
    settings = PersonalizationSettings(epochs=(30,), learning_rate=0.05, checked=checked)
    return personalize(learner, np.zeros(1, np.float32), settings, np.random.default_rng(0))[
        "personal"
    ].item()


@pytest.mark.parametrize(("validation_load", "expected"), [(1, 1), (0.5, 0.5), (-1, 0)])
def test_it_goes_as_far_from_the_global_model_as_validation_bears_out(validation_load, expected):
    assert personal_weight(validation_load) == pytest.approx(expected, abs=0.02 * expected)


def test_unchecked_it_goes_all_the_way():
    assert personal_weight(-1, checked=False) == pytest.approx(1, abs=0.02)


def test_with_too_little_to_check_on_the_global_model_stays():
    assert personal_weight(1, min_samples=100) == 0
