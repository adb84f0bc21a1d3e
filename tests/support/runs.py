from functools import partial

import pandas as pd

from fedload_lab import api
from fedload_lab.forecasting.fleet import forecast_from_run
from fedload_lab.forecasting.request import Request

run_unreported = partial(api.run, report=False)  # drawing would take longer than most of these runs


def next_forecast(run, client, file, options, warn):
    return pd.DataFrame(forecast_from_run(run, Request(client, file, options=options), warn))
