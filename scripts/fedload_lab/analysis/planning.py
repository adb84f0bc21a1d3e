"""From a finished run: accuracy against bytes so far, and its gain projected to other deployments."""

from collections.abc import Sequence
from datetime import datetime
from itertools import product

import pandas as pd

from fedload.basics import DAY, HOUR
from fedload.errors import FedloadError
from fedload.files import spreadsheet_text
from fedload.series.times import format_duration
from fedload_lab.runs.folder import RunFolder

LARGE_FLEET = 100_000
STEPS = (HOUR, 15 * 60, 60)
HISTORIES = (90 * DAY, 365 * DAY, 1095 * DAY)


def accuracy_by_bytes(folder: RunFolder) -> pd.DataFrame:
    """The bytes if the run had ended after each round, counting its opening, final evaluation and plans."""
    summary, by_round = folder.complete_summary(), _round_bytes(folder)
    table = pd.DataFrame([(each.round, each.rmse) for each in folder.rounds()], columns=["round", "rmse"])
    table["bytes"] = summary.bytes.total - by_round.sum() + by_round.cumsum().to_numpy()
    return table.assign(
        **{f"gain_{name}": 1 - table["bytes"] / size for name, size in summary.centralized_bytes.items()}
    )


def projections(
    folder: RunFolder, fleets: Sequence[int] = (), steps: Sequence[int] = (), histories: Sequence[int] = ()
) -> pd.DataFrame:
    """A row for the measured run, and one for every combination. docs/network.md gives the assumptions."""
    summary, step = folder.complete_summary(), folder.plan().recipe.layout.step
    if summary.sample:
        raise FedloadError(
            "Most clients of a sampled run never get its model, so it has no bytes to project."
        )
    if not summary.centralized_bytes:
        raise FedloadError(
            "This run's clients did not tell the size of their readings, so it has no gain to project."
        )
    start, end = map(datetime.fromisoformat, (summary.periods.train, summary.periods.end))
    clients, history = len(summary.roles), int((end - start).total_seconds())
    # All traffic grows with the fleet, except the training clients' when the cohort has a fixed size.
    trainers = [spreadsheet_text(id) for id, role in summary.roles.items() if role == "train"]
    is_fixed = folder.experiment().training.clients_per_round != "all" and len(trainers) < clients
    fixed = int(_round_bytes(folder, trainers).sum()) if is_fixed else 0
    measured = clients, step, history
    cases = product(fleets or dict.fromkeys((clients, LARGE_FLEET)), steps or STEPS, histories or HISTORIES)
    if max(steps or STEPS) > min(histories or HISTORIES):
        raise FedloadError("A history must be at least as long as the step.")
    rows = []
    for case in dict.fromkeys([measured, *cases]):
        size = case[0] / clients
        moved = (summary.bytes.total - fixed) * size + fixed * min(size, 1)
        readings = size * (step / case[1]) * (case[2] / history)
        rows.append(
            {"clients": case[0], "step": format_duration(case[1]), "days": round(case[2] / DAY, 1)}
            | {"bytes": round(moved)}
            | {
                f"gain_{name}": 1 - moved / (readings * upload)
                for name, upload in summary.centralized_bytes.items()
            }
            | {"basis": "measured" if case == measured else "projected"}
        )
    return pd.DataFrame(rows)


def _round_bytes(folder: RunFolder, clients: list[str] | None = None) -> "pd.Series[int]":
    """The bytes of each round. Plans are left out, since a client fetches its plan once, in any round."""
    traffic = folder.table("traffic").query("kind != 'plan'")
    traffic = traffic[traffic["client"].isin(clients)] if clients else traffic
    totals = (traffic["bytes_up"] + traffic["bytes_down"]).groupby(traffic["round"]).sum()
    return totals.reindex(range(1, folder.complete_summary().rounds + 1), fill_value=0)
