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
        recipe = self.recipe.model_copy(update={"constrain_bytes": len(self.constrain) or None}).encode()
        lengths = _LENGTHS.pack(len(recipe), len(self.gradient))
        return lzma.compress(lengths + recipe + self.gradient + self.predict + self.constrain)

    @classmethod
    def decode(cls, body: bytes) -> "Plan":
        decompressor = lzma.LZMADecompressor()
        content = decompressor.decompress(body, MAX_PLAN_BYTES)
        if not decompressor.eof:
            raise FedloadError(f"The plan is cut short, or larger than {MAX_PLAN_BYTES >> 20} MiB.")
        recipe_length, gradient_length = _LENGTHS.unpack_from(content)
        recipe_end = _LENGTHS.size + recipe_length
        gradient_end = recipe_end + gradient_length
        recipe = Recipe.model_validate_json(content[_LENGTHS.size : recipe_end])
        predict_end = len(content) - (recipe.constrain_bytes or 0)
        return cls(
            recipe, content[recipe_end:gradient_end], content[gradient_end:predict_end], content[predict_end:]
        )
