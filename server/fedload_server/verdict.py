"""A complete run's result in a few sentences. The server has the naive forecasts, and no other baseline."""

from statistics import fmean

import numpy as np

from fedload.evaluation.differences import Difference, naive_differences, typical_difference
from fedload.evaluation.fleet import federated_result
from fedload.evaluation.metrics import Metrics
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.federation.state import Run
from fedload.protocol.operator import Verdict


def verdict_of(run: Run) -> Verdict:
    if not run.experiment.data.has_test:
        return _for_use(run)
    result = federated_result(run.experiment.methods)
    scores = [
        each for row in run.clients.values() if row.finished and (each := row.finished.scores.get("test"))
    ]
    if sums := run.training.fleet_sums:
        clients, rmse = round(sums["clients"]), sums[f"{result}.rmse"] / sums["clients"]
        differences = naive_differences(sums)
    elif scores := [each for each in scores if "rmse" in each.get(result, {})]:
        clients, rmse = len(scores), fmean(each[result]["rmse"] for each in scores)
        differences = {name: _against(scores, result, name) for name in NAIVE_FORECASTS if name in scores[0]}
    else:
        why = "they would spend privacy too" if run.setup.noise else "too few clients had any"
        return Verdict(headline="no scores", text=f"No scores were collected, since {why}.")
    error = f"{rmse:,.4g} {run.setup.unit}"
    text = f"Federation ({result}) has a mean test RMSE of {error}, over {clients:,} clients."
    if run.clients.sampled_share < 1:
        text += f" They are a sample of the fleet's {len(run.clients):,}."
    if not differences:
        return Verdict(headline=f"RMSE {error}", text=f"{text} No naive forecast ran.")
    rival = max(differences, key=lambda name: differences[name].change)
    difference = differences[rival]
    return Verdict(
        headline=f"ties with {rival}" if difference.is_tie else f"{difference.headline()} than {rival}",
        text=f"{text} {difference.sentence('It', f'the best naive forecast that ran ({rival})')}",
        is_bad=difference.low > 0,
    )


def _against(scores: list[dict[str, Metrics]], result: str, rival: str) -> Difference:
    errors = np.array([[each[result]["rmse"], each.get(rival, {}).get("rmse", 0)] for each in scores])
    errors = errors[(errors > 0).all(axis=1)]
    return typical_difference(errors[:, :1], errors[:, 1:])


def _for_use(run: Run) -> Verdict:
    text, comparison = "The run has no test period, so it has no scores.", run.training.comparison
    if not comparison or comparison.rmse_change is None:
        return Verdict(headline="trained for use", text=text)
    change = f"The retraining changed the validation RMSE by {comparison.rmse_change:+.2g} {run.setup.unit}."
    headline = f"{'no worse' if comparison.is_no_worse else 'worse'} than the earlier model"
    return Verdict(headline=headline, text=f"{text} {change}", is_bad=not comparison.is_no_worse)
