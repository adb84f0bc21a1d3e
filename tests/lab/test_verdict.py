import pandas as pd
import pytest

from fedload_lab.verdict import verdict


@pytest.mark.parametrize(
    ("errors", "start", "end"),
    [
        (
            {"global": 4, "personal": 2, "last_value": 1},
            "last_value won",
            "50.0% below the best federated model, personal (2 kW).",
        ),
        (
            {"global": 3, "week_mean": 4, "last_value": 5},
            "global won",
            "25.0% below the best naive forecast, week_mean (4 kW).",
        ),
        ({"global": 0, "last_value": 0}, "global won", "last_value, ties with it."),
        ({"global": 1}, "global won", "1 kW over all clients."),
    ],
)
def test_the_verdict(errors, start, end):
    sentence = verdict(pd.DataFrame({"method": list(errors), "rmse": list(errors.values())}), "kW")
    assert sentence.startswith(start)
    assert sentence.endswith(end)
