"""The plan: all that a client needs for a run and that stays the same from round to round."""

import lzma
import struct
from dataclasses import dataclass
from typing import Any

from fedload.basics import Document, Mask
from fedload.errors import FedloadError
from fedload.experiment.schema import CodecSettings, PersonalizationSettings, TrainingSettings
from fedload.models.spec import Layer, ModelSpec
from fedload.series.layout import Layout

MAX_PLAN_BYTES = 256 << 20
_LENGTHS = struct.Struct("<II")
_XZ = b"\xfd7zXZ"  # Every xz file starts with this.


class Recipe(Document):
    seed: int
    layout: Layout
    model: ModelSpec
    layers: tuple[Layer, ...]
    explain: bool
    rule: tuple[str, dict[str, Any]]  # its name and its settings
    training: TrainingSettings
    personalization: PersonalizationSettings
    codecs: CodecSettings
    naive: tuple[str, ...]
    trainer_options: dict[str, Any] | None = None
    constrain_bytes: int | None = None  # the size of the plan's third function, if it has one

    @property
    def size(self) -> int:
        """The number of model weights."""
        return sum(layer.size for layer in self.layers)

    def private_weights(self) -> Mask:
        return self.personalization.private_weights(self.layers)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    gradient: bytes
    predict: bytes
    constrain: bytes = b""

    def encode(self) -> bytes:
        """A plan with no functions is left uncompressed, since it is packed smaller along with a task."""
        recipe = self.recipe.model_copy(update={"constrain_bytes": len(self.constrain) or None}).encode()
        content = _LENGTHS.pack(len(recipe), len(self.gradient)) + recipe
        return as_xz(content + self.gradient + self.predict + self.constrain) if self.gradient else content

    @classmethod
    def decode(cls, body: bytes) -> "Plan":
        content = _decompressed(body) if body.startswith(_XZ) else body
        if len(content) < _LENGTHS.size:
            raise FedloadError("The plan is cut short.")
        recipe_length, gradient_length = _LENGTHS.unpack_from(content)
        recipe_end = _LENGTHS.size + recipe_length
        gradient_end = recipe_end + gradient_length
        recipe = Recipe.model_validate_json(content[_LENGTHS.size : recipe_end])
        predict_end = len(content) - (recipe.constrain_bytes or 0)
        return cls(
            recipe, content[recipe_end:gradient_end], content[gradient_end:predict_end], content[predict_end:]
        )


def as_xz(plan: bytes) -> bytes:
    """The operator and the run folder always get a plan in this form."""
    return plan if plan.startswith(_XZ) else lzma.compress(plan)


def _decompressed(body: bytes) -> bytes:
    decompressor = lzma.LZMADecompressor()
    content = decompressor.decompress(body, MAX_PLAN_BYTES)
    if not decompressor.eof:
        raise FedloadError(f"The plan is cut short, or larger than {MAX_PLAN_BYTES >> 20} MiB.")
    return content
