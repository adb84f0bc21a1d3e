"""The runs of a sweep: every combination of the varied values, with every seed."""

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

    @property
    def folder_name(self) -> str:
        readable = re.sub(r"[^\w.]+", "-", self.setting, flags=re.ASCII).strip("-.")[-60:]
        return f"{readable}_{sha256(self.setting.encode())[:6]}_seed-{self.experiment.seed}"


def parse_variation(text: str) -> tuple[str, list[Any]]:
    """Read KEY=A,B, where each value is TOML or a bare word."""
    key, equals, values = text.partition("=")
    if not (equals and values.strip()):
        raise FedloadError(f"Expected KEY=A,B, such as training.epochs=1,5, not {text!r}.")
    try:
        return key.strip(), list(tomllib.loads(f"values = [{values}]")["values"])
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), [parse_override(f"{key}={value}")[1] for value in values.split(",")]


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
        changes = dict(zip(keys, values, strict=True))
        setting = " ".join(f"{key}={value}" for key, value in changes.items()) or "as given"
        chosen = changes.pop("scenario", scenario)
        first = load_experiment(source, chosen, {**overrides, **changes}).seed
        for seed in range(first, first + seeds):
            cell = Cell(setting, load_experiment(source, chosen, {**overrides, **changes, "seed": seed}))
            cells[cell.folder_name] = cell
    if not all(cell.experiment.data.has_test for cell in cells.values()):
        raise FedloadError("A sweep compares runs on their test period, so data.split must have one.")
    return list(cells.values())


def require_method(cells: Sequence[Cell], method: str | None) -> None:
    for setting, experiment in cells:
        methods = experiment.methods
        if method and method not in methods:
            raise FedloadError(
                f"--against must be a method of every run. With {setting} there are {', '.join(methods)}."
            )


def default_folder(source: str, cells: Sequence[Cell]) -> Path:
    """A folder name that depends on the settings, but not on the number of seeds."""
    first_seed = cells[0].experiment.seed
    settings = b"".join(cell.experiment.encode() for cell in cells if cell.experiment.seed == first_seed)
    return Path("runs") / f"sweep-{Path(source).stem}-{sha256(settings)[:8]}"
