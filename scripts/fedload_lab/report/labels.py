"""Names for compared runs. Runs that differ only in their seeds are one setting, and share a name."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import pandas as pd

from fedload.experiment.loading import PRESETS, flatten, load_experiment
from fedload_lab.report.run_view import RunView

MAX_LABEL = 70
BACKEND = "back end"
Settings: TypeAlias = dict[str, str]


def label_runs(views: Sequence[RunView]) -> list[str]:
    """The first of these that is short and tells the settings apart: the differing keys, folders, presets."""
    settings = [_settings_of(view) for view in views]
    keys = _differing(settings)
    # A shared report withholds some settings, so the kinds come from the folders.
    kinds = [str(view.folder.settings() | {"seed": view.summary.backend}) for view in views]
    count = len(set(kinds))
    presets = [_nearest_preset(each) for each in settings]
    candidates = [[_listed(each, keys) or "as given" for each in settings]]
    if not views[0].is_shared and count == len(views):
        paths = [view.folder.path.resolve().parts for view in views]
        candidates += [["/".join(parts[-depth:]) for parts in paths] for depth in (1, 2)]
    few = _distinguishing(settings, keys, presets)
    candidates.append(
        [
            ", ".join(filter(None, [preset, _changes(each, few, preset)]))
            for preset, each in zip(presets, settings, strict=True)
        ]
    )
    fitting = (each for each in candidates if max(map(len, each)) <= MAX_LABEL and len(set(each)) == count)
    labels = next(fitting, None) or _numbered(candidates[-1], kinds)
    # Two runs with one setting and one seed cannot be averaged as seeds.
    repeats = Counter[tuple[str, str]]()
    for place, each in enumerate(settings):
        repeats[key := (labels[place], each["seed"])] += 1
        labels[place] += f", repeat {repeats[key]}" * (repeats[key] > 1)
    return labels


def differences(groups: Mapping[str, Sequence[RunView]]) -> pd.DataFrame:
    """What differs between the settings. The longer side of the table runs down the page."""
    settings = {label: _settings_of(views[0]) for label, views in groups.items()}
    keys = _differing(settings.values())
    for label, views in groups.items():
        settings[label]["seeds"] = ", ".join(str(view.settings["seed"]) for view in views)
        settings[label]["folder"] = views[0].folder.path.name + " and others" * (len(views) > 1)
    is_shared = next(iter(groups.values()))[0].is_shared
    table = pd.DataFrame(settings).loc[[*keys, "seeds", *["folder"] * (not is_shared)]].fillna("")
    return (
        table.rename_axis("key").reset_index()
        if len(table) >= len(groups)
        else table.T.rename_axis("setting").reset_index()
    )


def _settings_of(view: RunView) -> Settings:
    return _as_text(view.settings) | {BACKEND: view.summary.backend}


def _as_text(settings: Mapping[str, Any]) -> Settings:
    """Formats each value as `--set` takes it."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        for key, value in flatten(settings)
    }


def _differing(settings: Iterable[Settings]) -> list[str]:
    table = pd.DataFrame(list(settings))
    return [key for key in table.columns if key != "seed" and table[key].nunique() > 1]


def _listed(settings: Settings, keys: Iterable[str]) -> str:
    return ", ".join(
        f"on {settings[key]}" if key == BACKEND else f"{key}={settings[key]}"
        for key in keys
        if key in settings
    )


def _changes(settings: Settings, keys: Iterable[str], preset: str) -> str:
    return _listed(settings, (key for key in keys if settings.get(key) != _preset(preset).get(key)))


@cache
def _preset(name: str) -> Settings:
    return _as_text(load_experiment(name).model_dump(exclude_none=True))


def _nearest_preset(settings: Settings) -> str:
    return min(
        PRESETS,
        key=lambda name: sum(settings.get(key, value) != value for key, value in _preset(name).items()),
    )


def _distinguishing(settings: Sequence[Settings], keys: Sequence[str], presets: Sequence[str]) -> list[str]:
    """Few keys that, with the presets, tell the settings apart. The back end is one whenever it differs."""

    def kinds(chosen: list[str]) -> int:
        return len({(preset, _listed(each, chosen)) for preset, each in zip(presets, settings, strict=True)})

    few = [key for key in keys if key == BACKEND]
    while kinds(few) < kinds(list(keys)):
        few.append(
            max(keys, key=lambda key: (kinds([*few, key]), -max(len(each.get(key, "")) for each in settings)))
        )
    return few


def _numbered(labels: Sequence[str], kinds: Sequence[str]) -> list[str]:
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
    return [f"{label[: MAX_LABEL - 6]} ({numbers[kind]})" for label, kind in zip(labels, kinds, strict=True)]
