"""Where a model's code comes from: fedload's own list, or the one file that the operator supplied."""

import importlib
import re
import runpy
import traceback
from pathlib import Path
from typing import Any

from fedload.errors import FedloadError
from fedload.models import MODELS
from fedload.models.spec import ModelSpec

_USER_MODEL = re.compile(r"(.+\.py):([A-Za-z_]\w*)")


def split_user_model(name: str) -> tuple[Path, str] | None:
    """The file and the function of a name such as `models/mine.py:build`."""
    match = _USER_MODEL.fullmatch(name)
    return (Path(match[1]), match[2]) if match else None


def require_supplied(name: str, model_file: Path | None) -> None:
    """A name may come through the API, so it can only ever select the file that is already there."""
    user_model = split_user_model(name)
    if user_model and not (model_file and str(user_model[0]) == model_file.name):
        raise FedloadError(f"{user_model[0]} is not the model file that the operator supplied.")


def call_builder(spec: ModelSpec, model_file: Path | None) -> Any:
    require_supplied(spec.name, model_file)
    if not (user_model := split_user_model(spec.name)):
        return importlib.import_module(MODELS[spec.name].module).build(spec)
    file, function = user_model
    try:
        names = runpy.run_path(str(model_file))
        if function not in names:
            raise FedloadError(f"{file} has no function {function!r}.")
        return names[function](spec)
    except FedloadError:
        raise
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(model_file)
        ]
        where = f"{file}, line {lines[-1]}" if lines else str(file)
        raise FedloadError(f"{where}: {type(error).__name__}: {' '.join(str(error).split())[:300]}") from None
