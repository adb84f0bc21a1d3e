"""Made-up solar stations in two planted groups, and quick settings for them."""

import numpy as np

from fedload.series.readings import Meter, Readings, write_readings
from tests.support.commands import CHECKOUT
from tests.support.fleets import START

SUNNY, SHADED = ["sunny-1", "sunny-2", "sunny-3"], ["shaded-1", "shaded-2", "shaded-3"]
SOLAR = {
    "baselines": ["previous_day"],
    "data.split": [0.7, 0.1, 0.2],
    "data.select": 2,
    "data.daylight": "light",
    "training.rounds": 12,
    "training.epochs": 3,
    "training.learning_rate": 0.02,
}
SCAFFOLD = {"aggregation.rule": f"{CHECKOUT}/examples/scaffold.py:scaffold", "training.optimizer": "sgd"}


def station_columns(name, hours=60 * 24):
    """Output follows the light and, a little, the heat. Shaded stations lose their afternoons."""
    random = np.random.default_rng(list(name.encode()))
    hour = np.arange(hours) % 24
    light = np.maximum(np.sin(np.pi * (hour - 6) / 12), 0).round(6) * random.uniform(200, 1000, hours)
    heat = 20 + light / 100 + random.normal(0, 3, hours)
    power = light / 100 * (1 - (heat - 25) / 100) * np.where((hour > 12) & name.startswith("shaded"), 0.2, 1)
    columns = {
        "power": power,
        "light": light,
        "heat": heat,
        "noise": random.normal(0, 1, hours),
        "measured": power,
    }
    return {column: values.round(3) for column, values in columns.items()}


def write_stations(folder, names):
    meter = Meter(timezone="UTC", unit="MW", step="1h", known_ahead=("light", "heat", "noise"), capacity=10)
    for name in names:
        write_readings(folder / name, Readings(meter, START, station_columns(name)))
    return folder
