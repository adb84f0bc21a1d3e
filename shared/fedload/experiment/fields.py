"""The types and checks that the settings share."""

from collections.abc import Collection
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from fedload.series.times import DURATION_PATTERN
from fedload.user_code import split_user_name


def one_of(names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name!r} is not one of {', '.join(names)}")
        return name

    return AfterValidator(check)


def built_in_or_own(names: Collection[str], kind: str = "function") -> AfterValidator:
    def check(name: str) -> str:
        if name not in names and not split_user_name(name):
            raise ValueError(f"{name!r} is not one of {', '.join(names)}, nor a file.py:{kind}")
        return name

    return AfterValidator(check)


def expects(description: str) -> WrapValidator:
    """Gives a setting with several forms one error message, instead of one for each form."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be {description}, not {value!r}") from None

    return WrapValidator(check)


Count: TypeAlias = Annotated[StrictInt, Field(ge=1, le=100_000)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1, strict=True)]
Duration: TypeAlias = Annotated[str, Field(pattern=DURATION_PATTERN)]
Length: TypeAlias = Annotated[
    Count | Duration,
    expects('a number of steps or a duration such as "24h"'),
]
Split: TypeAlias = Annotated[
    tuple[Share, Share, Share] | tuple[date, date] | tuple[date, date, date, date] | Duration,
    expects('three shares, two or four dates, or a duration such as "14d"'),
]


def _as_clock_time(value: object) -> object:
    """TOML reads a bare 10:00:00 as a time."""
    return f"{value:%H:%M}" if isinstance(value, time) and not value.second else value


IssueTime: TypeAlias = Annotated[
    Annotated[str, Field(pattern=r"^(every_step|midnight|([01]?[0-9]|2[0-3]):[0-5][0-9])$")],
    BeforeValidator(_as_clock_time),
    expects('"every_step", "midnight", or a local time such as "10:00"'),
]


def as_stamp(value: object) -> object:
    """A date means its midnight in UTC."""
    time = datetime.fromisoformat(str(value)) if value else None
    return f"{time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if time else value


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value
