"""Encoders turn the readings before an origin into a model's inputs.

An origin is the index of the first step that a forecast covers.
"""

from fedload.series.encoders.base import Encoder
from fedload.series.encoders.change import ChangeEncoder
from fedload.series.encoders.profile import ProfileEncoder
from fedload.series.encoders.weather import WeatherEncoder
from fedload.series.encoders.window import WindowEncoder

ENCODERS: dict[str, type[Encoder]] = {
    "change": ChangeEncoder,
    "weather": WeatherEncoder,
    "profile": ProfileEncoder,
    "window": WindowEncoder,
}
