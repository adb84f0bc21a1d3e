"""Made-up readings, and a model small enough to run in a moment."""

import numpy as np

from fedload.experiment.loading import load_experiment
from fedload.series.layout import Layout
from fedload.series.readings import Meter, Readings, write_readings

START = 1_704_067_200  # 2024-01-01T00:00:00Z
HOUR = 3600
NAMES = ("home-1", "home-2", "home-3", "home-4")

TINY = {
    "model.hidden": [4],
    "model.lookback": 6,
    "training.rounds": 2,
    "training.clients_per_round": 2,
    "personalization.epochs": [1, 2],
}


def tiny_experiment(data="bundled:fontana", **overrides):
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return load_experiment("paper", None, TINY | {"data.path": str(data)} | changes)


def tiny_arguments(data, out, *more):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    return ["run", "paper", "--data", data, "--out", out, "--no-report", *settings, *more]


def make_readings(power, start=START, step="1h", timezone="UTC", known_ahead=(), **columns):
    meter = Meter(timezone=timezone, unit="kW", step=step, known_ahead=known_ahead)
    return Readings(
        meter, start, {name: np.array(values, float) for name, values in ({"power": power} | columns).items()}
    )


def daily_load(seed, hours=30 * 24):
    random = np.random.default_rng(seed)
    shape = 1 + 0.6 * np.sin(2 * np.pi * (np.arange(hours) + random.integers(4)) / 24)
    return (random.uniform(0.5, 2) * shape * random.lognormal(0, 0.2, hours)).round(3)


def write_fleet(folder, names=NAMES, change=lambda name, power: power):
    for seed, name in enumerate(names):
        write_readings(folder / name, make_readings(change(name, daily_load(seed))))
    return folder


def make_layout(*boundaries, **changes):
    """With boundaries in hours from START."""
    fields = {
        "encoder": "window",
        "step": HOUR,
        "columns": (),
        "lookback": 2,
        "horizon": 1,
        "max_gap": 0,
        "min_samples": 1,
    }
    return Layout(boundaries=tuple(START + HOUR * hour for hour in boundaries), **fields | changes)
