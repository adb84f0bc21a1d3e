"""Turns the API's arguments into settings. DataFrames and objects become files on the way."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fedload.errors import FedloadError
from fedload.experiment.schema import CODE_SETTINGS
from fedload_lab.importing.on_demand import import_once
from fedload_lab.importing.options import ImportOptions
from fedload_lab.notebook.frames import Frame, write_frame
from fedload_lab.notebook.objects import store_object
from fedload_lab.sweeps.grid import Named


class Arguments:
    def __init__(self, scratch: Path, backend: str = "sim") -> None:
        self._scratch, self._backend, self._objects = scratch, backend, 0

    def settings(self, settings: Mapping[str, Any] | None, code: Mapping[str, object]) -> dict[str, Any]:
        given = {**(settings or {}), **{key: value for key, value in code.items() if value is not None}}
        return {key: self._value(key, value) for key, value in given.items()}

    def data(
        self, data: str | Path | Frame | None, unit: str | None, timezone: str | None, wide: bool
    ) -> dict[str, str]:
        if isinstance(data, Frame):
            data, zone = self.file(data)
            timezone = timezone or zone
        elif data is not None and not isinstance(data, str | Path):
            raise FedloadError(f"data must be a path or a DataFrame, not {type(data).__name__}.")
        if data and Path(data).is_file():
            try:
                data, _ = import_once(Path(data), ImportOptions(unit=unit, timezone=timezone, wide=wide))
            except FedloadError as error:
                message = re.sub(r"--(unit|timezone)\b ?", r"\1=", str(error)).replace("--wide", "wide=True")
                message = message.replace(f"{self._scratch}/", "").replace("dataframe.csv", "The DataFrame")
                hint = "\nOther options go to `fedload import`, with the readings in a file." * (
                    " --" in message
                )
                raise FedloadError(message + hint) from None
        elif unit or timezone or wide:
            raise FedloadError(
                "unit, timezone and wide are for a DataFrame or a file. A data set has its own."
            )
        return {"data.path": str(data)} if data else {}

    def file(self, frame: Frame) -> tuple[Path, str | None]:
        """The frame as a file, and the time zone of its stamps."""
        file = self._scratch / "dataframe.csv"
        return file, write_frame(frame, file)

    def varied(self, key: str, values: object) -> list[Any]:
        """A dict's keys are the display names of its values."""
        if isinstance(values, str) or not isinstance(values, Iterable) or not (pairs := list(values)):
            raise FedloadError(f"vary[{key!r}] must be a list of values, or a dict from names to values.")
        choices: list[Any] = []
        for each in pairs:
            name, given = (str(each), values[each]) if isinstance(values, Mapping) else ("", each)
            value = self._value(key, given)
            if self._is_object(key, given):
                name = name or value.rpartition(":")[2]
                name += f" {len(choices) + 1}" * any(getattr(other, "name", "") == name for other in choices)
                choices.append(Named(value, name, text=name))
            else:
                choices.append(Named(value, name) if name else value)
        return choices

    def _value(self, key: str, value: Any) -> Any:
        if not self._is_object(key, value):
            return (
                value.tolist()
                if isinstance(value, np.generic | np.ndarray)
                else str(value)
                if isinstance(value, Path)
                else value
            )
        if self._backend == "docker":
            raise FedloadError(
                f"A container cannot load a Python object, so {key} must be a file.py:name there."
            )
        if hasattr(value, "trainable_variables"):
            raise FedloadError("The model must be a function that takes a spec and returns a Keras model.")
        self._objects += 1
        return store_object(key, value, self._scratch / str(self._objects))

    @staticmethod
    def _is_object(key: str, value: object) -> bool:
        return key in CODE_SETTINGS and not isinstance(value, str | Path)
