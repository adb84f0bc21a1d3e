"""Exported models, kept by content, so that a repeated run never starts TensorFlow."""

import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.files import write_atomically
from fedload.hashing import code_version, sha256
from fedload.models.spec import Graphs, Layer, ModelSpec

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


def exported_model(spec: ModelSpec, seed: int) -> tuple[Graphs, Tensor]:
    """The model's graphs and first weights."""
    entry = CacheEntry(_cache_folder() / _key(spec))
    if not (entry.has_graphs() and entry.weights_file(seed).exists()):
        export = subprocess.run(
            [sys.executable, "-P", "-m", "fedload.models.export", entry.folder, str(seed)],
            input=spec.encode(),
            capture_output=True,
            env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
        )
        if export.returncode:
            lines = export.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
            raise FedloadError(f"The model could not be built: {lines[-1]}")
    return entry.read_graphs(), np.fromfile(entry.weights_file(seed), np.float32)


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fedload" / "models"


def _key(spec: ModelSpec) -> str:
    versions = [
        found.version
        for name in ("keras", "tensorflow", "tensorflow-cpu")
        for found in distributions(name=name)
    ]
    return sha256(f"{spec.encode()!r} {code_version('fedload.models')} {versions}".encode())[:24]
