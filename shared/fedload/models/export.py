"""The program that converts a model and fills its entry in the cache."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from fedload.errors import FedloadError
from fedload.models.cache import CacheEntry
from fedload.models.in_subprocess import serve_in_subprocess
from fedload.models.spec import Graphs, ModelSpec
from fedload.models.tracing import TracedModel, build_model, flat_weights
from fedload.user_code import UserFiles


def export_graphs(traced: TracedModel, spec: ModelSpec) -> Graphs:
    if spec.runtime == "tensorflow":
        return Graphs(traced.layers(), b"", b"", traced.ignored())
    return Graphs(
        traced.layers(), convert(traced.traced_gradient), convert(traced.traced_predict), traced.ignored()
    )


def convert(function: Any) -> bytes:
    try:
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())
    except Exception as error:  # The converter's error types are private.
        raise FedloadError('The model does not convert to LiteRT. Set runtime = "tensorflow".') from error


def fill_entry(spec: ModelSpec, user_files: UserFiles, folder: str, seed: str) -> None:
    entry, model = CacheEntry(Path(folder)), build_model(spec, int(seed), user_files)
    if not entry.read_graphs():
        entry.write_graphs(export_graphs(TracedModel(model, spec), spec))
    entry.write_weights(int(seed), flat_weights(model))


if __name__ == "__main__":
    serve_in_subprocess(fill_entry)
