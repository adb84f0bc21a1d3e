"""The runs of a sweep: every combination of the varied values, with every seed."""

import json
import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from fedload.errors import FedloadError
from fedload.experiment.loading import load_experiment, parse_override
from fedload.experiment.schema import Experiment
from fedload.hashing import sha256

MAX_RUNS = 10_000


class Cell(NamedTuple):
    setting: str  # the varied values, as the table shows them
    experiment: Experiment
    key: str = ""  # the varied values as they were given, if `setting` has display names

    @property
    def folder_name(self) -> str:
        key = self.key or self.setting
        readable = re.sub(r"[^\w.]+", "-", key, flags=re.ASCII).strip("-.")[-60:]
        return f"{readable}_{sha256(key.encode())[:6]}_seed-{self.experiment.seed}"


class Named(NamedTuple):
    """A varied value with a display name."""

    value: Any
    name: str
    text: str | None = None  # This stands for the value in a folder's name, if the value is a temporary file.


def parse_variation(text: str) -> tuple[str, list[Any]]:
    """Read KEY=A,B, where each value is TOML or a bare word."""
    key, equals, values = text.partition("=")
    if not (equals and values.strip()):
        raise FedloadError(f"Expected KEY=A,B, such as training.epochs=1,5, not {text!r}.")
    try:
        return key.strip(), list(tomllib.loads(f"values = [{values}]")["values"])
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), [parse_override(f"{key}={value}")[1] for value in values.split(",")]


def with_names(varied: Sequence[tuple[str, list[Any]]], names: Sequence[str]) -> list[tuple[str, list[Any]]]:
    """Each of `names` is VALUE=NAME, or KEY=VALUE=NAME."""
    named = [(key, list(values)) for key, values in varied]
    for text in names:
        found = [
            (values, place, Named(value, text.removeprefix(prefix).strip()))
            for (key, given), (_, values) in zip(varied, named, strict=True)
            for place, value in enumerate(given)
            for shown in (
                str(value),
                json.dumps(value, default=str),
                json.dumps(value, default=str, separators=(",", ":")),
            )
            for prefix in (f"{key}={shown}=", f"{shown}=")
            if text.startswith(prefix) and text.removeprefix(prefix).strip()
        ]
        if not found:
            raise FedloadError(
                f"--name takes a value of --vary and its name, such as fedprox=FedProx, not {text!r}."
            )
        for values, place, choice in found:
            values[place] = choice
    return named


def make_grid(
    source: str,
    scenario: int | None,
    overrides: Mapping[str, Any],
    varied: Sequence[tuple[str, list[Any]]],
    seeds: int,
) -> list[Cell]:
    """`scenario` may be varied like a setting. Seeds count up from the experiment's own."""
    keys = [key for key, _ in varied]
    if "seed" in keys or len(set(keys)) < len(keys):
        raise FedloadError("--vary takes each key once, and not the seed, which --seeds varies.")
    if math.prod(len(values) for _, values in varied) * seeds > MAX_RUNS:
        raise FedloadError(f"A sweep is limited to {MAX_RUNS:,} runs.")
    cells: dict[str, Cell] = {}
    for values in product(*(values for _, values in varied)):
        choices = {
            key: value if isinstance(value, Named) else Named(value, f"{key}={value}")
            for key, value in zip(keys, values, strict=True)
        }
        changes = {key: choice.value for key, choice in choices.items()}
        given = " ".join(f"{key}={choice.text or choice.value}" for key, choice in choices.items())
        setting = " ".join(choice.name for choice in choices.values()) or "as given"
        chosen = changes.pop("scenario", scenario)
        first = load_experiment(source, chosen, {**overrides, **changes}).seed
        for seed in range(first, first + seeds):
            cell = Cell(
                setting, load_experiment(source, chosen, {**overrides, **changes, "seed": seed}), given
            )
            cells[cell.folder_name] = cell
    if len({cell.setting for cell in cells.values()}) < len({cell.key for cell in cells.values()}):
        raise FedloadError("Two settings of the sweep have the same name.")
    if not all(cell.experiment.data.has_test for cell in cells.values()):
        raise FedloadError("A sweep compares runs on their test period, so data.split must have one.")
    return list(cells.values())


def require_method(cells: Sequence[Cell], method: str | None) -> None:
    for setting, experiment, _ in cells:
        methods = experiment.methods
        if method and method not in methods:
            raise FedloadError(
                f"--against must be a method of every run. With {setting} there are {', '.join(methods)}."
            )


def _without_folders(experiment: Experiment) -> Experiment:
    for key, name in experiment.code_names.items():
        experiment = experiment.with_setting(key, Path(name).name)
    return experiment


def default_folder(source: str, cells: Sequence[Cell]) -> Path:
    """A folder name that depends on the settings, but not on the number of seeds."""
    first_seed = cells[0].experiment.seed
    experiments = (_without_folders(cell.experiment) for cell in cells if cell.experiment.seed == first_seed)
    settings = b"".join(experiment.encode() for experiment in experiments)
    return Path("runs") / f"sweep-{Path(source).stem}-{sha256(settings)[:8]}"
