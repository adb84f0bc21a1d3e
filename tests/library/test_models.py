"""The plan against Keras and TensorFlow themselves."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from fedload.client.batches import in_batches
from fedload.client.learner import Learner
from fedload.client.runtime import LiteRuntime
from fedload.errors import FedloadError
from fedload.experiment.loading import load_experiment
from fedload.federation.opening import model_spec
from fedload.models.export import export_graphs
from fedload.models.tracing import TracedModel, build_model, flat_weights
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings

LAYOUT = make_layout(0, 24 + 70, 150, 200, lookback=24)
PAPER = model_spec(load_experiment("paper"), LAYOUT)


@pytest.fixture(scope="module")
def graphs():
    return export_graphs(TracedModel(build_model(PAPER, seed=0), PAPER), PAPER)


@pytest.fixture(scope="module")
def lite(graphs):
    return LiteRuntime(graphs.gradient, graphs.predict, PAPER.batch_size)


def test_the_model_is_the_papers(graphs):
    assert [(layer.name, layer.start, layer.size) for layer in graphs.layers] == [
        ("lstm_1", 0, 16_896),
        ("dense_1", 16_896, 650),
        ("lstm_2", 17_546, 5_504),
        ("dense_2", 23_050, 330),
        ("output", 23_380, 11),
    ]


def test_the_plans_gradient_is_tensorflows_whatever_the_padding(lite):
    random = np.random.default_rng(0)
    inputs, targets = random.random((20, 24, 1), np.float32), random.random((20, 1), np.float32)
    model = build_model(PAPER, seed=1)  # neither unrolled nor traced, and with other weights
    with tf.GradientTape() as tape:
        outputs = model(inputs)
        loss = tf.reduce_mean(tf.square(outputs - targets)) + sum(model.losses)
    expected = np.concatenate([np.ravel(part) for part in tape.gradient(loss, model.trainable_variables)])

    batch = [in_batches(rows, 32)[0] for rows in (inputs, targets, np.full((20, 1), 1 / 20, np.float32))]
    reference = TracedModel(model, PAPER.model_copy(update={"runtime": "tensorflow"}))
    assert np.abs(expected).max() > 0.1
    for runtime in lite, reference:
        gradient, found_loss = runtime.gradient(flat_weights(model), *batch)
        np.testing.assert_allclose(gradient, expected, atol=1e-6)
        assert found_loss == pytest.approx(float(loss), rel=1e-5)
        np.testing.assert_allclose(runtime.predict(flat_weights(model), batch[0])[:20], outputs, atol=1e-6)


def test_an_epoch_is_keras_fit(lite):
    power = daily_load(0, 200)
    model = build_model(PAPER, seed=0)
    start = flat_weights(model)
    learner = Learner(lite, Windows(make_readings(power), LAYOUT))
    [epoch] = learner.train(start, 1, 0.001, np.random.default_rng(5))

    scaled = (power - power[:94].min()) / np.ptp(power[:94])
    origins = np.random.default_rng(5).permutation(np.arange(24, 94))
    model.compile(keras.optimizers.Adam(0.001), "mse", run_eagerly=True)
    inputs = np.array([scaled[origin - 24 : origin, None] for origin in origins])
    model.fit(inputs, scaled[origins], batch_size=32, shuffle=False, verbose=0)
    assert np.abs(epoch.weights - start).max() > 0.002
    np.testing.assert_allclose(epoch.weights, flat_weights(model), atol=2e-5)


def test_divergence_is_an_error(lite):
    learner = Learner(lite, Windows(make_readings(daily_load(0, 200)), LAYOUT))
    with pytest.raises(FedloadError, match="diverged"):
        list(learner.train(flat_weights(build_model(PAPER, 0)), 2, 1e30, np.random.default_rng(0)))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: keras.layers.Dropout(0.5, name="culprit"),
        lambda: keras.layers.BatchNormalization(name="culprit"),
        lambda: keras.layers.GRU(2, dropout=0.5, return_sequences=True, name="culprit"),
    ],
)
def test_a_layer_with_randomness_or_state_is_refused_by_name(layer):
    model = keras.Sequential([keras.Input((24, 1)), layer(), keras.layers.Flatten(), keras.layers.Dense(1)])
    with pytest.raises(FedloadError, match="'culprit'"):
        TracedModel(model, PAPER)
