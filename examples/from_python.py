"""Is federation worth it to a home with two weeks of readings? python examples/from_python.py [DATA]"""

import sys

from fedload_lab import api

results = api.run(
    "household",
    data=sys.argv[1] if sys.argv[1:] else None,
    settings={"data.test_history": "14d", "baselines": ["week_mean", "local"]},
)
newcomers = results.metrics.query("role == 'test'")
print(newcomers.pivot(index="client", columns="method", values="rmse"))
print(results.rounds[["round", "rmse", "bytes_up"]].tail(3))
