"""Aggregation rules. A rule makes the next model from the global model and a round's updates."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from fedload.basics import Document
from fedload.errors import FedloadError, explain
from fedload.experiment.choices import RULES, table_of
from fedload.experiment.schema import AggregationSettings
from fedload.federation.rules.base import Rule
from fedload.user_code import UserFiles, load_object


def find_rule(name: str, settings: Mapping[str, Any], files: UserFiles) -> tuple[Rule, Document]:
    rule = resolve_name(f"{__name__}.{RULES[name]}") if name in RULES else load_object(name, files)
    if not isinstance(rule, Rule):
        raise FedloadError(f"{name} must be a fedload.federation.rules.base.Rule.")
    try:
        return rule, rule.settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(rule.settings.model_fields) or "none"
        raise FedloadError(f"aggregation.{table_of(name)}.{explain(error)}. Its settings: {known}.") from None


def require_valid_tables(aggregation: AggregationSettings) -> None:
    """Checks the settings of every built-in rule, since a sweep may switch to any of them."""
    for name, table in (aggregation.model_extra or {}).items():
        if name in RULES and (name == aggregation.rule or name != table_of(aggregation.rule)):
            find_rule(name, table, ())
