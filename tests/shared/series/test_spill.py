"""Encoded inputs are the same whether they are made anew, kept in memory or read from the temporary file."""

import numpy as np
import pytest

from fedload.series import spill
from fedload.series.features import FEATURE_GROUPS
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings


@pytest.mark.parametrize("room", [0, 1 << 20])
@pytest.mark.parametrize(
    "changes",
    [
        {"encoder": "window"},
        {"encoder": "profile", "horizon": 3},
        {"encoder": "profile", "horizon": 25, "issue": 36000},
    ],
)
def test_reused_inputs_equal_fresh_ones(monkeypatch, changes, room):
    monkeypatch.setattr(spill, "MAX_BYTES", room)
    layout = make_layout(0, 400, 550, 720, lookback=168, features=tuple(FEATURE_GROUPS), **changes)
    windows, fresh = (Windows(make_readings(daily_load(0)), layout) for _ in range(2))
    for period in "train", "test":
        windows.encoded(period, np.arange(1))
    origins = fresh.past_origins(300, 690)
    expected, file = fresh.encoder.encode(origins), spill.SpillFile()
    for _ in range(2):
        for found, wanted in zip(windows.encode(origins), expected, strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)
        windows.slim(file)
    assert bool(file.size) == bool(room)
