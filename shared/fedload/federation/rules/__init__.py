"""Aggregation rules: from the global model and a round's updates to the next model."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from fedload.basics import Document
from fedload.errors import FedloadError, explain
from fedload.federation.rules.adaptive import FEDADAGRAD, FEDADAM, FEDYOGI
from fedload.federation.rules.base import Rule
from fedload.federation.rules.fedavg import FEDAVG
from fedload.federation.rules.fedfzy import FEDFZY
from fedload.federation.rules.fedprox import FEDPROX
from fedload.federation.rules.ida import IDA
from fedload.federation.rules.median import MEDIAN
from fedload.federation.rules.trimmed_mean import TRIMMED_MEAN
from fedload.federation.rules.twa import TWA
from fedload.federation.rules.xcfl import XCFL
from fedload.user_code import UserFiles, load_object

RULES = {
    "fedavg": FEDAVG,
    "fedprox": FEDPROX,
    "twa": TWA,
    "ida": IDA,
    "fedadagrad": FEDADAGRAD,
    "fedadam": FEDADAM,
    "fedyogi": FEDYOGI,
    "fedfzy": FEDFZY,
    "xcfl": XCFL,
    "median": MEDIAN,
    "trimmed_mean": TRIMMED_MEAN,
}


def table_of(name: str) -> str:
    """Under [aggregation], a rule's settings are in a table named after it, without any file."""
    table = name.rpartition(":")[2]
    return "own" if table == "rule" else table  # `aggregation.rule` is the rule's name


def find_rule(name: str, settings: Mapping[str, Any], files: UserFiles) -> tuple[Rule, Document]:
    rule = RULES.get(name) or load_object(name, files)
    if not isinstance(rule, Rule):
        raise FedloadError(f"{name} must be a fedload.federation.rules.base.Rule.")
    try:
        return rule, rule.settings.model_validate(settings)
    except ValidationError as error:
        known = ", ".join(rule.settings.model_fields) or "none"
        raise FedloadError(f"aggregation.{table_of(name)}.{explain(error)}. Its settings: {known}.") from None
