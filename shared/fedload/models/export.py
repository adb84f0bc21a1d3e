"""The program that fills a cache entry: `python -m fedload.models.export ENTRY SEED`.

It runs apart, so that TensorFlow's memory goes back to the system when it is done.
"""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

from fedload.errors import FedloadError
from fedload.models.cache import CacheEntry
from fedload.models.spec import Graphs, ModelSpec
from fedload.models.tracing import TracedModel, build_model, flat_weights


def export_graphs(traced: TracedModel, spec: ModelSpec) -> Graphs:
    if spec.runtime == "tensorflow":
        return Graphs(traced.layers(), b"", b"")
    return Graphs(traced.layers(), convert(traced.traced_gradient), convert(traced.traced_predict))


def convert(function: Any) -> bytes:
    try:
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())
    except Exception as error:
        lacking = [line for line in str(error).splitlines() if line.startswith("TF Select ops")]
        raise FedloadError(
            f"The model does not convert to LiteRT ({lacking[0] if lacking else type(error).__name__}). "
            'Set runtime = "tensorflow".'
        ) from error


def main(entry: CacheEntry, seed: int) -> None:
    spec = ModelSpec.model_validate_json(sys.stdin.buffer.read())
    try:
        model = build_model(spec, seed)
        if not entry.has_graphs():
            entry.write_graphs(export_graphs(TracedModel(model, spec), spec))
        entry.write_weights(seed, flat_weights(model))
    except FedloadError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(CacheEntry(Path(sys.argv[1])), int(sys.argv[2]))
