"""The plan against Keras and TensorFlow themselves."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import mean_pinball_loss

from fedload.client.batches import in_batches
from fedload.client.descent import Adam
from fedload.client.learner import Learner
from fedload.client.runtime import LiteRuntime
from fedload.errors import FedloadError
from fedload.experiment.loading import load_experiment
from fedload.federation.opening import model_spec
from fedload.models.conversion import convert
from fedload.models.export import export_graphs
from fedload.models.linear_runtime import LinearRuntime, linear_export
from fedload.models.spec import Graphs, ModelSpec
from fedload.models.tracing import TracedModel, build_model
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings

LAYOUT = make_layout(0, 24 + 70, 150, 200, lookback=24)
PAPER = model_spec(load_experiment("paper"), LAYOUT)


def flat_weights(model):
    return np.concatenate([np.ravel(each) for each in model.trainable_variables])


@pytest.fixture(scope="module")
def graphs():
    return export_graphs(TracedModel(build_model(PAPER, seed=0), PAPER), PAPER)


@pytest.fixture(scope="module")
def lite(graphs):
    return LiteRuntime(graphs, PAPER)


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

    batch = [
        in_batches(rows, 32)[0]
        for rows in (inputs, targets, np.full((20, 1), 1 / 20, np.float32), np.ones((20, 1), np.float32))
    ]
    reference = TracedModel(model, PAPER.model_copy(update={"runtime": "tensorflow"}))
    assert np.abs(expected).max() > 0.1
    for runtime in lite, reference:
        gradient, found_loss = runtime.gradient(flat_weights(model), *batch)
        np.testing.assert_allclose(gradient, expected, atol=1e-6)
        assert found_loss == pytest.approx(float(loss), rel=1e-5)
        np.testing.assert_allclose(runtime.predict(flat_weights(model), batch[0])[:20, 0], outputs, atol=1e-6)


def test_an_epoch_is_keras_fit(lite):
    power = daily_load(0, 200)
    model = build_model(PAPER, seed=0)
    start = flat_weights(model)
    learner = Learner(lite, Windows(make_readings(power), LAYOUT))
    [epoch] = learner.train(start, 1, Adam(0.001), np.random.default_rng(5))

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
        list(learner.train(flat_weights(build_model(PAPER, 0)), 2, Adam(1e30), np.random.default_rng(0)))


def test_the_loss_of_a_band_is_squared_error_and_pinball_at_each_windows_stakes():
    spec = model_spec(load_experiment("household"), make_layout(0, 1, 2, 3, encoder="profile", horizon=2))
    traced = TracedModel(model := build_model(spec, 0), spec)
    graphs = export_graphs(traced, spec)
    lite = LiteRuntime(graphs, spec)
    random, rows = np.random.default_rng(0), spec.batch_size
    weights = random.normal(0, 0.1, len(flat_weights(model))).astype(np.float32)
    inputs, targets, error_scale = (
        random.random((rows, *shape), np.float32) for shape in (spec.input_shape, [2], [1])
    )
    batch = inputs, targets, np.full((rows, 2), 1 / (2 * rows), np.float32), error_scale

    actual, outputs = (
        (error_scale * targets).ravel(),
        (error_scale[..., None] * lite.predict(weights, inputs)).reshape(-1, 3),
    )
    pinball = [mean_pinball_loss(actual, outputs[:, end], alpha=level) for end, level in ((1, 0.1), (2, 0.9))]
    gradient, loss = lite.gradient(weights, *batch)
    assert loss == pytest.approx(np.mean((actual - outputs[:, 0]) ** 2) + np.mean(pinball), rel=1e-5)
    np.testing.assert_allclose(gradient, traced.gradient(weights, *batch)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def other(spec): pass", "mine.py has no 'build'"),
        ("def build(spec):\n    return 1 / 0", "mine.py, line 3: ZeroDivisionError"),
        ("def build(spec): return 7", "must return a keras.Model"),
        ("def build(spec): return keras.Sequential([keras.layers.Dense(5)])", "must give 1 x 1 values"),
    ],
)
def test_a_users_model_that_will_not_do_is_explained(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(f"import keras\n{code}")
    with pytest.raises(FedloadError, match=message):
        build_model(PAPER.model_copy(update={"name": "mine.py:build"}), 0, (tmp_path / "mine.py",))


def test_what_only_keras_fit_would_honor_is_named():
    model = keras.Sequential([keras.Input(PAPER.input_shape), keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile(loss="mae")
    spec = PAPER.model_copy(update={"runtime": "tensorflow"})
    [loss] = export_graphs(TracedModel(model, spec), spec).ignored
    assert "compiled loss" in loss


def test_common_layers_convert_with_tensorflows_gradient():
    layers = keras.layers
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((24, 1)),
            layers.Conv1D(3, 4, padding="same", strides=2, activation="elu"),
            layers.Conv1D(3, 2, padding="causal", dilation_rate=2, activation="leaky_relu"),
            layers.Conv1D(4, 3, activation="relu"),
            layers.Cropping1D((1, 6)),
            layers.GRU(3, return_sequences=True),
            layers.Flatten(),
            layers.Dense(1, activation="softplus"),
        ]
    )
    graphs = export_graphs(TracedModel(model, PAPER), PAPER)
    inputs = np.random.default_rng(0).normal(size=(32, 24, 1)).astype(np.float32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(inputs) - 1))
    expected = np.concatenate([np.ravel(part) for part in tape.gradient(loss, model.trainable_variables)])
    ones = np.ones((32, 1), np.float32)
    gradient, _ = LiteRuntime(graphs, PAPER).gradient(flat_weights(model), inputs, ones, ones / 32, ones)
    assert np.abs(expected[:12]).min() > 0
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_a_look_back_too_long_to_unroll_is_refused():
    spec = PAPER.model_copy(update={"input_shape": (337, 1), "hidden": (2,), "batch_size": 1})
    with pytest.raises(FedloadError, match="at most 336 steps"):
        TracedModel(build_model(spec, 0), spec)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_linear_model_in_numpy_is_the_one_in_keras(outputs):
    shapes = {"input_shape": (2, 5), "horizon": 2, "outputs": outputs, "batch_size": 8}
    spec = ModelSpec(name="linear", hidden=(), l2=0.1, runtime="litert", **shapes)
    reference, ours = TracedModel(build_model(spec, 0), spec), LinearRuntime(spec)
    random = np.random.default_rng(0)
    weights, *examples = (
        random.uniform(size=shape).astype(np.float32) - 0.3
        for shape in (6 * outputs, (8, 2, 5), (8, 2), (8, 2), (8, 1))
    )
    for found, expected in zip(
        ours.gradient(weights, *examples), reference.gradient(weights, *examples), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert linear_export(spec)[0].layers == reference.layers()


def test_the_quick_lstm_has_keras_gradient_when_stacked_sliced_and_given_a_state():
    spec = ModelSpec(
        name="lstm", input_shape=(5, 2), horizon=1, outputs=1, hidden=(), l2=0, batch_size=4, runtime="litert"
    )

    def traced(runtime):
        keras.utils.set_random_seed(0)
        inputs = keras.Input((5, 2))
        state = [keras.layers.Dense(3)(inputs[:, 0]) for _ in range(2)]
        flow = keras.layers.LSTM(3, return_sequences=True)(inputs, initial_state=state)
        flow = keras.layers.Bidirectional(keras.layers.LSTM(2))(flow)
        model = keras.Model(inputs, keras.layers.Dense(1)(flow))
        return TracedModel(model, spec.model_copy(update={"runtime": runtime})), flat_weights(model)

    (quick, weights), (plain, _) = traced("litert"), traced("tensorflow")
    examples = [np.random.default_rng(0).random(shape, np.float32) for shape in [(4, 5, 2), *[(4, 1)] * 3]]
    converted = LiteRuntime(Graphs((), convert(quick.traced_gradient), convert(quick.traced_predict)), spec)
    np.testing.assert_allclose(
        converted.gradient(weights, *examples)[0], plain.gradient(weights, *examples)[0], atol=1e-6
    )
