"""`fedload logs`: a run's rounds, from its folder."""

import time

from rich.console import Console

from fedload.errors import FedloadError
from fedload.protocol.round_log import RoundLog, format_bytes
from fedload_lab.backends.operator import Operator
from fedload_lab.runs.folder import RunFolder


def print_rounds(
    console: Console, folder: RunFolder, number: int | None, client: str | None, follow: bool
) -> None:
    summary = folder.summary()  # The summary names the clients only once the run is complete.
    if client and summary.status == "complete" and client not in [*summary.participants, *summary.left_out]:
        raise FedloadError(f"The run has no client {client!r}.")
    seen = 0
    while True:
        # This is checked before the rounds are read, so that the last round is not missed.
        is_live = folder.has_writer()
        rounds = folder.rounds()
        for round in rounds[seen:]:
            if number in (None, round.round):
                for line in _lines(round, client, in_detail=number is not None):
                    console.print(line)
        seen = len(rounds)
        if not follow or not is_live:
            break
        time.sleep(0.5)
    if number is not None and number > seen:
        raise FedloadError(f"There is no round {number}: the run has {seen}.")
    summary = folder.summary()
    if summary.status == "stopped":
        console.print(f"The run stopped: {summary.error} {folder.advice()}")
    elif summary.status == "canceled":
        console.print("The run was canceled.")
    elif summary.status == "running" and not is_live:
        console.print(f"The command that ran it was killed before the run ended. {folder.advice()}")


def print_rounds_on_server(
    console: Console, server: Operator, run: str, number: int | None, client: str | None, follow: bool
) -> None:
    if client and not (state := server.record(run).state).unsampled and client not in state.enrolled:
        raise FedloadError(f"The run has no client {client!r}.")
    seen = 0
    for progress in server.follow(run):
        seen += len(progress.rounds)
        for round in progress.rounds:
            if number in (None, round.round):
                console.print(*_lines(round, client, in_detail=number is not None), sep="\n")
        if not follow:
            break
    if number is not None and number > seen:
        raise FedloadError(f"There is no round {number}: the run has {seen}.")
    ending = progress.verdict.text if progress.verdict else progress.run.error or ""
    console.print(f"The run is {progress.run.status}. {ending}".rstrip())


def _lines(round: RoundLog, client: str | None, in_detail: bool) -> list[str]:
    if client:
        return [f"round {round.round:>2}  {client}  {_describe(round, client)}"]
    names = sorted({*round.by_client, *round.absent}) if in_detail else []
    return [str(round), *(f"  {name}  {_describe(round, name)}" for name in names)]


def _describe(round: RoundLog, client: str) -> str:
    work = [round.absent[client]] if client in round.absent else []
    if not (part := round.by_client.get(client)):
        return "; ".join(work) or "idle"
    if part.loss is not None:
        work.append(f"trained on {part.samples} samples, loss {part.loss:.4f}")
    elif client in round.clients:  # A masked round has no figures of one client.
        work.append("trained")
    if part.rmse is not None:
        work.append(f"validation RMSE {part.rmse:.4f} {round.unit}")
    traffic = f"up {format_bytes(part.bytes_up)}  down {format_bytes(part.bytes_down)}"
    return f"{'; '.join(work) or 'idle'}  {traffic}  {part.timing or ''}".rstrip()
