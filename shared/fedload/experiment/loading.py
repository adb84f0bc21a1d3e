"""From a preset or a file, a scenario and overrides, to a checked experiment."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fedload.errors import FedloadError, explain
from fedload.experiment.schema import BUNDLED_DATA, CODE_SETTINGS, Experiment
from fedload.series.layout import FORMAT_1_FEATURES
from fedload.user_code import split_user_name

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}

# Each scenario gives the clients per round and the local epochs, as in the first paper.
SCENARIOS = {1: (5, 1), 2: (5, 5), 3: (10, 1), 4: (10, 5)}


def load_experiment(
    source: str, scenario: int | None = None, overrides: Mapping[str, Any] | None = None
) -> Experiment:
    """`overrides` has dotted keys, and wins over the scenario, which wins over the source."""
    settings = _read_settings(source) | _scenario_settings(scenario) | dict(flatten(overrides or {}))
    # A model that is trained further must keep the features that it had.
    if (start := settings.get("model.start_from")) and (
        file := Path(str(start), "experiment.toml")
    ).is_file():
        settings.setdefault(
            "model.features", _read_settings(str(file)).get("model.features", FORMAT_1_FEATURES)
        )
    known = dict(flatten(Experiment().model_dump()))
    document: dict[str, Any] = {}
    for key, value in settings.items():
        *sections, name = key.split(".")
        is_of_a_rule = len(sections) == 2 and sections[0] == "aggregation" and sections[1] != "rule"
        if key not in known and not is_of_a_rule and not (len(sections) > 1 and sections[0] == "options"):
            raise FedloadError(f"There is no setting {key!r}.{suggest(key, list(known))}")
        reduce(lambda table, section: table.setdefault(section, {}), sections, document)[name] = value
    try:
        return Experiment.model_validate(document)
    except ValidationError as error:
        raise FedloadError(explain(error)) from None


def written_keys(source: str, overrides: Mapping[str, Any]) -> set[str]:
    """The keys that the user set, without those that come from a preset or from a run's saved defaults."""
    settings = {} if source in PRESETS else _read_settings(source)
    defaults = dict(flatten(Experiment().model_dump(mode="json")))
    if len(settings) > 0.8 * len(defaults):  # a run's experiment.toml lists every default as well
        settings = {key: value for key, value in settings.items() if value != defaults.get(key)}
    return {*settings, *dict(flatten(overrides))}


def parse_override(text: str) -> tuple[str, Any]:
    """Read KEY=VALUE, where the value is TOML or a bare word."""
    key, equals, value = text.partition("=")
    if not equals:
        raise FedloadError(f"Expected KEY=VALUE, such as training.rounds=10, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value.strip()


def _read_settings(source: str) -> dict[str, Any]:
    path = PRESETS.get(source, Path(source))
    if not path.is_file():
        raise FedloadError(
            f"{source!r} is neither a file nor a preset ({', '.join(PRESETS)})."
            + suggest(source, list(PRESETS))
        )
    try:
        settings = dict(flatten(tomllib.loads(path.read_text(encoding="utf-8-sig"))))
    except (ValueError, RecursionError) as error:
        raise FedloadError(f"{path} is not TOML in UTF-8: {error}") from None
    # Paths in an experiment file are relative to that file's folder.
    for key in "data.path", "model.start_from", *CODE_SETTINGS:
        value = settings.get(key)
        if (
            isinstance(value, str)
            and value not in ("", BUNDLED_DATA)
            and (key.endswith(("path", "from")) or split_user_name(value))
        ):
            settings[key] = str(path.parent / value)
    if (
        isinstance(model := settings.get("pretrained.model"), str)
        and model
        and (path.parent / model).is_dir()
    ):
        settings["pretrained.model"] = str(path.parent / model)
    # A run of format 1 did not record its features, and its file must still repeat it.
    if path.name == "experiment.toml" and path.with_name("summary.json").exists():
        settings.setdefault("model.features", list(FORMAT_1_FEATURES))
    return settings


def _scenario_settings(scenario: int | None) -> dict[str, Any]:
    if scenario is None:
        return {}
    if not isinstance(scenario, int) or scenario not in SCENARIOS:
        raise FedloadError(f"There is no scenario {scenario}. Choose from 1 to {len(SCENARIOS)}.")
    clients, epochs = SCENARIOS[scenario]
    return {"training.clients_per_round": clients, "training.epochs": epochs}


def flatten(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def suggest(key: str, known: list[str]) -> str:
    """Only the part after the dot is compared, since a shared section would make any two keys look alike."""
    section, _, name = key.rpartition(".")
    if section == "options":
        return f" An option goes in the table of its trainer or selection, as in options.NAME.{name}."
    names = {each: each.rpartition(".")[2] for each in known}
    nearest = difflib.get_close_matches(name.lower(), set(names.values()), n=1, cutoff=0.75)
    close = [each for each in known if names[each] in nearest]
    close = difflib.get_close_matches(key, close, n=1, cutoff=0.85) * bool(section) or close
    return f" Did you mean {' or '.join(close)}?" if close else ""
