"""Exported models, kept by content, so that a repeated run never starts TensorFlow."""

from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from fedload.basics import Tensor
from fedload.files import cache_home, write_atomically
from fedload.hashing import code_version, sha256
from fedload.models.apart import run_apart
from fedload.models.linear_runtime import linear_export
from fedload.models.spec import Graphs, Layer, ModelSpec
from fedload.user_code import UserFiles, supplied_file

_LAYERS = TypeAdapter(tuple[Layer, ...])


@dataclass(frozen=True)
class CacheEntry:
    """One model's graphs, and its first weights for each seed."""

    folder: Path

    def has_graphs(self) -> bool:
        return (self.folder / "layers.json").exists()

    def read_graphs(self) -> Graphs:
        return Graphs(
            _LAYERS.validate_json((self.folder / "layers.json").read_bytes()),
            (self.folder / "gradient.tflite").read_bytes(),
            (self.folder / "predict.tflite").read_bytes(),
        )

    def write_graphs(self, graphs: Graphs) -> None:
        write_atomically(self.folder / "gradient.tflite", graphs.gradient)
        write_atomically(self.folder / "predict.tflite", graphs.predict)
        write_atomically(self.folder / "layers.json", _LAYERS.dump_json(graphs.layers))  # last

    def weights_file(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}.f32"

    def write_weights(self, seed: int, weights: Tensor) -> None:
        write_atomically(self.weights_file(seed), weights.tobytes())


def exported_model(spec: ModelSpec, seed: int, user_files: UserFiles = ()) -> tuple[Graphs, Tensor]:
    """The model's graphs and first weights."""
    if spec.runs_in_numpy:
        return linear_export(spec)
    sources = tuple(filter(None, [supplied_file(spec.name, user_files)]))
    entry = CacheEntry(cache_home() / "fedload" / "models" / _key(spec, sources))
    if not (entry.has_graphs() and entry.weights_file(seed).exists()):
        run_apart("fedload.models.export", spec, [entry.folder, seed], user_files)
    return entry.read_graphs(), np.fromfile(entry.weights_file(seed), np.float32)


def _key(spec: ModelSpec, sources: UserFiles) -> str:
    versions = [
        found.version
        for name in ("keras", "tensorflow", "tensorflow-cpu")
        for found in distributions(name=name)
    ]
    code = [code_version("fedload.models"), *(sha256(file.read_bytes()) for file in sources)]
    return sha256(f"{spec.encode()!r} {code} {versions}".encode())[:24]
