"""Stand-ins for a client's data and for TensorFlow, where a test is about neither."""

import numpy as np

from fedload.models.spec import Graphs, Layer
from fedload.protocol.results import Description
from tests.support.fleets import HOUR, START


def description(**changes):
    fields = {"data": "hash", "unit": "kW", "timezone": "UTC", "step": HOUR, "columns": ()}
    return Description(**fields | {"start": START, "end": START + 100 * HOUR} | changes)


def export_three_weights(spec, seed, user_files):
    return Graphs((Layer(name="only", start=0, size=3),), b"", b""), np.ones(3, np.float32)
