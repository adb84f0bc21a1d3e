"""Exported models, cached by content, so that a repeated run never starts TensorFlow."""

import math
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from fedload.basics import Document, Tensor
from fedload.errors import FedloadError
from fedload.files import cache_home, exclusive, write_atomically
from fedload.hashing import code_version, sha256
from fedload.models.in_subprocess import run_in_subprocess
from fedload.models.linear_runtime import linear_export
from fedload.models.spec import Graphs, Layer, ModelSpec
from fedload.user_code import UserFiles


class CacheError(FedloadError):
    """The cache's folder is at fault, and not the model."""


class _Outline(Document):
    layers: tuple[Layer, ...]
    ignored: tuple[str, ...]


@dataclass(frozen=True)
class CacheEntry:
    """One model's graphs, and its first weights for each seed. A file with a bad hash counts as absent."""

    folder: Path

    def read_graphs(self) -> Graphs | None:
        outline = self._read("layers.json")
        gradient, predict, constrain = (
            self._read(f"{name}.tflite") for name in ("gradient", "predict", "constrain")
        )
        if outline is None or gradient is None or predict is None or constrain is None:
            return None
        found = _Outline.model_validate_json(outline)
        return Graphs(found.layers, gradient, predict, found.ignored, constrain)

    def write_graphs(self, graphs: Graphs) -> None:
        self._write("gradient.tflite", graphs.gradient)
        self._write("predict.tflite", graphs.predict)
        self._write("constrain.tflite", graphs.constrain)
        self._write("layers.json", _Outline(layers=graphs.layers, ignored=graphs.ignored).encode())

    def write_weights(self, seed: int, weights: Tensor) -> None:
        self._write(f"seed-{seed}.f32", weights.tobytes())

    def read(self, seed: int) -> tuple[Graphs, Tensor] | None:
        graphs, weights = self.read_graphs(), self._read(f"seed-{seed}.f32")
        return (graphs, np.frombuffer(weights, np.float32).copy()) if graphs and weights else None

    def require_writable(self) -> None:
        """Checks that the cache can be written, before many seconds are spent on building a model."""
        try:
            write_atomically(self.folder / "writable", b"")
        except OSError as error:
            raise CacheError(
                f"The model cache in {cache_home()} cannot be written: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that can."
            ) from None

    def _read(self, name: str) -> bytes | None:
        try:
            content, hash = ((self.folder / each).read_bytes() for each in (name, f"{name}.sha256"))
        except OSError:
            return None
        return content if sha256(content).encode() == hash else None

    def _write(self, name: str, content: bytes) -> None:
        write_atomically(self.folder / name, content)
        write_atomically(self.folder / f"{name}.sha256", sha256(content).encode())


def exported_model(spec: ModelSpec, seed: int, user_files: UserFiles = ()) -> tuple[Graphs, Tensor]:
    """The model's graphs and first weights."""
    if spec.runs_in_numpy:
        return linear_export(spec)
    sources = spec.sources(user_files)
    entry = CacheEntry(cache_home() / "fedload" / "models" / _key(spec, sources))
    if found := entry.read(seed):
        return found
    entry.require_writable()
    # Only one process builds at a time, so that a file and its hash come from the same build.
    with exclusive(entry.folder, "", patience=math.inf):
        if not entry.read(seed):
            run_in_subprocess("fedload.models.export", spec, [entry.folder, seed], user_files)
        if found := entry.read(seed):
            return found
    raise CacheError(
        f"{entry.folder} does not keep what is written to it. Set XDG_CACHE_HOME to another folder."
    )


def _key(spec: ModelSpec, sources: UserFiles) -> str:
    versions = [
        found.version
        for name in ("keras", "tensorflow", "tensorflow-cpu")
        for found in distributions(name=name)
    ]
    code = [code_version("fedload.models"), *(sha256(file.read_bytes()) for file in sources)]
    return sha256(f"{spec.encode()!r} {code} {versions}".encode())[:24]
