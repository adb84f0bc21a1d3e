"""The pretrained model against a sweep's `adaptive`: errors on the same points, CPU time and memory.

The model needs no seed, so it forecasts once for all of the sweep's runs, on one core. Linux only.

python scripts/benchmarks/against_pretrained.py SWEEP [--every 23]
"""

import argparse
import io
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import FEDLOAD, measure

from fedload.client.adaptation import forecast_with
from fedload.client.learner import Learner
from fedload.client.runtime import open_plan
from fedload.evaluation import metrics
from fedload.evaluation.differences import typical_difference
from fedload.evaluation.forecasts import COLUMN_SUFFIXES, Forecasts
from fedload.series.readings import read_readings
from fedload.series.windows import Windows
from fedload_lab.baselines.pretrained import forecast_client, open_model
from fedload_lab.runs.dataset import DataSet
from fedload_lab.sweeps.folder import complete_runs

METHODS = ["adaptive", "pretrained"]


def scores(forecasts: pd.DataFrame, method: str) -> dict[str, float]:
    actual, point, low, high = forecasts[["y", *(method + end for end in COLUMN_SUFFIXES)]].to_numpy().T
    found = metrics.measure(actual, point) | metrics.measure_band(actual, low, high)
    return {name: found[name] for name in ("rmse", "mae", "bias", "pinball", "coverage")}


def main(sweep: Path, every: int) -> None:
    runs, _ = complete_runs(sweep)
    experiment, (recipe, runtime) = runs[0].experiment(), open_plan(runs[0].plan_file.read_bytes(), ())
    folders = DataSet.open(experiment.data.path, experiment.data.clients).folders
    rows, seconds = [], []
    with open_model(experiment.pretrained.model, workers=0) as model:
        for client, folder in folders.items():
            readings = read_readings(folder)
            windows = Windows(readings, recipe.layout)
            origins = windows.origins("test")[::every]
            weights = runs[0].weights(client)
            shared = runs[0].read_weights(f"clients/{client}/shared.npy", len(weights))
            started = time.process_time()
            forecast_with(
                Learner(runtime, Windows(readings, recipe.layout)), weights, origins[-1:], True, shared
            )
            between = time.process_time()
            values = forecast_client(model, windows, origins)
            seconds.append([between - started, (time.process_time() - between) / len(origins)])
            text = Forecasts(windows, origins, {"pretrained": values}).as_csv(client)
            theirs = pd.read_csv(io.BytesIO(text), parse_dates=["ds", "cutoff"]).drop(
                columns=["unique_id", "y"]
            )
            for seed, run in enumerate(runs):
                both = run.forecasts(client).merge(theirs, on=["ds", "cutoff"])
                rows += [
                    {"client": client, "seed": seed, "method": name} | scores(both, name) for name in METHODS
                ]

    table = pd.DataFrame(rows).set_index(["method", "client", "seed"])
    print(table.groupby("method").mean().to_string(float_format="%.4f"))
    ours, rival = (table["rmse"].xs(name).unstack("seed").to_numpy() for name in METHODS)
    print(typical_difference(ours, rival).sentence("adaptive", "pretrained"))
    print(f"pretrained wins for {np.sum(rival.mean(1) < ours.mean(1))} of {len(ours)} clients.")
    own_seconds, their_seconds = np.median(seconds, axis=0)
    print(f"CPU time of one forecast: adaptive {own_seconds:.3f} s, pretrained {their_seconds:.3f} s.")
    command = measure([FEDLOAD, "forecast", runs[0].path, "--client", client, "--readings", folder])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"Memory: fedload forecast {command.peak_bytes / 1e6:.0f} MB, this process {peak / 1e6:.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="a sweep of one setting, whose baselines lack pretrained")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth forecast")
    main(**vars(parser.parse_args()))
