"""The program that saves trained weights as `model.keras` and `predictor.tflite`."""

from pathlib import Path

import keras
import numpy as np

from fedload.errors import FedloadError
from fedload.models.conversion import convert
from fedload.models.in_subprocess import serve_in_subprocess
from fedload.models.spec import ModelSpec
from fedload.models.tracing import TracedModel, build_model
from fedload.models.variables import Variables
from fedload.user_code import UserFiles


def save_model(spec: ModelSpec, user_files: UserFiles, weights_file: str, folder: str) -> None:
    weights = np.load(weights_file)
    model = build_model(spec, 0, user_files)
    variables = Variables(model, spec)
    if (size := sum(variables.sizes)) != len(weights):
        raise FedloadError(f"{spec.name} now has {size} weights, and the run's had {len(weights)}.")
    variables.assign(weights)
    inputs = keras.Input(spec.input_shape)
    keras.Model(inputs, keras.layers.Reshape(spec.output_shape)(model(inputs))).save(
        Path(folder) / "model.keras"
    )
    if spec.runtime == "litert":
        traced = TracedModel(model, spec.model_copy(update={"batch_size": 1}), user_files)
        (Path(folder) / "predictor.tflite").write_bytes(convert(traced.predictor(weights)))


if __name__ == "__main__":
    serve_in_subprocess(save_model)
