"""Aggregation rules: from the global model and a round's updates to the next model."""

from fedload.federation.rules.base import Rule
from fedload.federation.rules.fedavg import fedavg

RULES: dict[str, Rule] = {
    "fedavg": fedavg,
}
