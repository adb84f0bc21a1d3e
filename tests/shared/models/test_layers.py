"""Layers with randomness, statistics or constraints, and other losses, against Keras's own arithmetic."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from fedload.client.batches import Examples
from fedload.client.descent import Descent, Plain
from fedload.client.runtime import LiteRuntime
from fedload.errors import FedloadError
from fedload.models.export import export_graphs
from fedload.models.linear_runtime import LinearRuntime
from fedload.models.spec import ModelSpec, private_weights
from fedload.models.tracing import TracedModel, build_model
from fedload.models.variables import Variables

SPEC = ModelSpec(
    name="lstm", input_shape=(6, 2), horizon=1, outputs=1, hidden=(4,), l2=0, batch_size=4, runtime="litert"
)
RANDOM = np.random.default_rng(0)
INPUTS, TARGETS = RANDOM.normal(size=(4, 6, 2)).astype("f4"), RANDOM.normal(size=(4, 1)).astype("f4")
BATCH = Examples(INPUTS, TARGETS, np.full((4, 1), 0.25, "f4"), np.ones((4, 1), "f4"))


def stacked(*middle):
    return keras.Sequential([keras.Input((6, 2)), *middle, layers.Flatten(), layers.Dense(1)])


def attention():
    inputs = keras.Input((6, 2))
    flow = layers.MultiHeadAttention(2, 3, dropout=0.3)(inputs, inputs, use_causal_mask=True)
    flow = layers.LayerNormalization()(layers.Dense(4)(flow))
    flow = layers.Attention()([flow, flow]) + layers.AdditiveAttention()([flow, flow])
    return keras.Model(inputs, layers.Dense(1)(layers.GlobalAveragePooling1D()(flow)))


MODELS = {
    "dropout and batch normalization": lambda: stacked(
        layers.Dense(5, activation="gelu"),
        layers.BatchNormalization(momentum=0.9),
        layers.Dropout(0.4),
        layers.SpatialDropout1D(0.3),
        layers.Conv1D(3, 2),
        layers.BatchNormalization(),
    ),
    "recurrent dropout": lambda: stacked(
        layers.LSTM(3, dropout=0.3, recurrent_dropout=0.3, return_sequences=True),
        layers.GRU(3, dropout=0.3, recurrent_dropout=0.3, return_sequences=True),
        layers.Bidirectional(layers.SimpleRNN(2, dropout=0.3)),
    ),
    "pooling": lambda: stacked(
        layers.SeparableConv1D(4, 2, padding="same", activation="selu"),
        layers.MaxPooling1D(2, 1),
        layers.Dense(4, activation="swish"),
        layers.AveragePooling1D(2, padding="same"),
        layers.PReLU(),
        layers.Dense(3, activation="softsign"),
        layers.GlobalMaxPooling1D(),
    ),
    "attention": attention,
    "gru": lambda: build_model(SPEC.model_copy(update={"name": "gru", "dropout": 0.2}), 0),
    "transformer": lambda: build_model(SPEC.model_copy(update={"name": "transformer", "dropout": 0.2}), 0),
}


def converted(model, spec=SPEC, files=()):
    graphs = export_graphs(TracedModel(model, spec, files), spec)
    return LiteRuntime(graphs, spec), graphs


def built(name):
    keras.utils.set_random_seed(0)
    return MODELS[name]()


@pytest.mark.parametrize("name", MODELS)
def test_a_step_is_tensorflows_on_the_masks_that_keras_drew(name, monkeypatch):
    model, masks, dropout = built(name), [], tf.nn.experimental.stateless_dropout
    variables = Variables(model, SPEC)
    start, forecasts = variables.flat(), model(INPUTS).numpy()

    def recording(inputs, rate, seed, noise_shape=None):
        shape = inputs.shape if noise_shape is None else noise_shape
        masks.append(np.ravel(dropout(tf.ones(shape), rate=rate, seed=seed)) > 0)
        return dropout(inputs, rate=rate, seed=seed, noise_shape=noise_shape)

    with monkeypatch.context() as patch, tf.GradientTape() as tape:
        patch.setattr(tf.nn.experimental, "stateless_dropout", recording)
        loss = tf.reduce_mean(tf.square(tf.reshape(model(INPUTS, training=True), (4, 1)) - TARGETS))
    expected = np.concatenate([np.ravel(each) for each in tape.gradient(loss, model.trainable_variables)])
    moved = (start - variables.flat())[len(expected) :]

    lite, _ = converted(built(name))
    uniforms = [0.99 * np.concatenate(masks, dtype="f4")] if masks else []
    assert lite.draws == sum(map(len, masks))
    assert bool(masks) == (name != "pooling")
    assert lite.statistics == len(moved) == (16 if "batch" in name else 0)
    gradient, found = lite.gradient(start, *BATCH, *uniforms)
    assert found == pytest.approx(float(loss), rel=1e-4)
    assert np.abs(expected).max() > 0.05
    np.testing.assert_allclose(gradient, [*expected, *moved], atol=2e-5, rtol=1e-4)
    np.testing.assert_allclose(lite.predict(start, INPUTS).ravel(), forecasts.ravel(), atol=1e-5)


def test_steps_with_constraints_and_statistics_are_those_of_keras_fit():
    def build():
        keras.utils.set_random_seed(0)
        bounded = layers.Dense(3, kernel_constraint=keras.constraints.MaxNorm(0.5), bias_constraint="non_neg")
        return stacked(bounded, layers.BatchNormalization(name="norm"))

    (lite, graphs), model = converted(build()), build()
    variables = Variables(model, SPEC)
    variables.assign(start := variables.flat())
    descent = Descent(lite, start, np.random.default_rng(0))
    descent.follow([BATCH] * 3, Plain(0.1))
    model.compile(keras.optimizers.SGD(0.1), "mse", run_eagerly=True)
    model.fit(INPUTS, TARGETS, epochs=3, shuffle=False, verbose=0)
    np.testing.assert_allclose(
        descent.weights, np.concatenate([np.ravel(each) for each in variables.all]), atol=1e-5
    )
    assert np.linalg.norm(descent.weights[:6].reshape(2, 3), axis=0).max() == pytest.approx(0.5, abs=1e-4)
    assert private_weights(graphs.layers, (), True).nonzero()[0].tolist() == list(
        range(len(start) - 6, len(start))
    )
    assert private_weights(graphs.layers, ("norm",)).sum() == 12


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("mae", keras.losses.MeanAbsoluteError()),
        ("huber", keras.losses.Huber(0.5)),
        ("own.py:log_cosh", keras.losses.LogCosh()),
    ],
)
def test_a_loss_is_the_one_in_keras(tmp_path, loss, reference):
    (file := tmp_path / "own.py").write_text(
        "from keras import ops\ndef log_cosh(targets, forecasts):\n"
        "    return ops.log((ops.exp(targets - forecasts) + ops.exp(forecasts - targets)) / 2)"
    )
    spec = SPEC.model_copy(
        update={"name": "linear", "input_shape": (1, 12), "loss": loss, "huber_delta": 0.5}
    )
    model, batch = build_model(spec, 0), BATCH._replace(inputs=INPUTS.reshape(4, 1, 12))
    Variables(model, spec).assign(weights := np.random.default_rng(1).normal(0, 0.3, 13).astype("f4"))
    with tf.GradientTape() as tape:
        expected = reference(TARGETS, tf.reshape(model(batch.inputs), (4, 1)))
    slopes = np.concatenate([np.ravel(each) for each in tape.gradient(expected, model.trainable_variables)])
    runtimes = [converted(model, spec, (file,))[0], *([LinearRuntime(spec)] if spec.runs_in_numpy else [])]
    for runtime in runtimes:
        gradient, found = runtime.gradient(weights, *batch)
        assert found == pytest.approx(float(expected), rel=1e-5)
        np.testing.assert_allclose(gradient, slopes, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (tf.math.lgamma, "lacks (Lgamma|Digamma)"),
        (lambda flow: flow + tf.random.gamma(flow.shape[1:], 1.0), "draws with"),
    ],
)
def test_what_cannot_convert_is_named_by_its_layer(function, cause):
    model = stacked(layers.Dense(2), layers.Lambda(function, output_shape=(6, 2), name="culprit"))
    with pytest.raises(FedloadError, match=f"Layer 'culprit'.*{cause}"):
        converted(model)


def test_a_model_that_draws_when_it_forecasts_is_refused():
    inputs = keras.Input((6, 2))
    flow = layers.Dropout(0.5)(layers.Flatten()(inputs), training=True)
    with pytest.raises(FedloadError, match="draws random numbers when it forecasts"):
        TracedModel(keras.Model(inputs, layers.Dense(1)(flow)), SPEC)
