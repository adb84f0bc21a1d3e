"""The built-in rules, selections and codecs that an experiment can name, and where each one's code is."""

from collections.abc import Collection
from typing import NamedTuple

# Each value is a `module:object` within fedload.federation.rules.
RULES = {
    "fedavg": "fedavg:FEDAVG",
    "fedprox": "fedprox:FEDPROX",
    "twa": "twa:TWA",
    "ida": "ida:IDA",
    "fedadagrad": "adaptive:FEDADAGRAD",
    "fedadam": "adaptive:FEDADAM",
    "fedyogi": "adaptive:FEDYOGI",
    "fedfzy": "fedfzy:FEDFZY",
    "xcfl": "xcfl:XCFL",
    "median": "median:MEDIAN",
    "trimmed_mean": "trimmed_mean:TRIMMED_MEAN",
}
# Each value is a `module:function` within fedload.federation.selections.
SELECTIONS = {"power_of_choice": "power_of_choice:power_of_choice"}
STANDARD_TRAINER = "standard"


class CodecListing(NamedTuple):
    source: str  # `module:class` within fedload.updates.codecs
    depth: int  # A chain is built from the lowest depth outward, and has at most one codec per depth.


CODECS = {
    "difference": CodecListing("difference:Difference", 2),
    "top_k": CodecListing("top_k:TopK", 1),
    "float16": CodecListing("float16:Float16", 0),
    "int8": CodecListing("quantization:Int8", 0),
    "int4": CodecListing("quantization:Int4", 0),
    "deflate": CodecListing("lossless:Deflate", 3),
}


def table_of(rule: str) -> str:
    """The table under [aggregation] that holds a rule's settings. It is named after the rule."""
    table = rule.rpartition(":")[2]
    return "own" if table == "rule" else table  # `aggregation.rule` already holds the rule's name.


def require_valid_chain(names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in CODECS]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(CODECS)}")
    if len({CODECS[name].depth for name in names}) < len(names):
        raise ValueError("takes each codec once, and only one of float16, int8 and int4")
    if "top_k" in names and "difference" not in names:
        raise ValueError("top_k needs difference, or it would set most of the model to zero")
