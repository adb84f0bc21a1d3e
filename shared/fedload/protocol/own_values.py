"""Checks on what a user's rule or trainer hands back. No message quotes a value, which could be a reading."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from fedload.basics import Floats
from fedload.errors import DisclosableError
from fedload.protocol.results import OwnMetrics


def checked_arrays(values: Mapping[Any, Any], owner: str) -> dict[str, Floats]:
    """A number or a list of numbers counts as an array."""
    arrays = {}
    for name, value in values.items():
        is_list = isinstance(value, list | tuple) and all(isinstance(each, Real) for each in value)
        is_array = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
        if not (isinstance(name, str) and (is_array or is_list or isinstance(value, Real))):
            raise DisclosableError(
                f"{owner} must map names to arrays of numbers, but it holds a {type(value).__name__} "
                f"under a key of type {type(name).__name__}. Give each array an entry of its own."
            )
        arrays[name] = np.asarray(value)
    return arrays


def checked_numbers(numbers: Any, owner: str) -> dict[str, float]:
    try:
        checked: dict[str, float] = TypeAdapter(OwnMetrics).validate_python(numbers) if numbers else {}
    except ValidationError:
        raise DisclosableError(
            f"{owner} may log up to 32 finite numbers. A name has up to 31 lowercase letters, digits and "
            "underscores, and starts with a letter."
        ) from None
    return checked
