"""`fedload logs`: a run's rounds, from its folder."""

import time

from rich.console import Console

from fedload.errors import FedloadError
from fedload.wire.operator import ClientRound, RoundLog, format_bytes
from fedload_lab.run_folder import RunFolder


def print_rounds(
    console: Console, folder: RunFolder, number: int | None, client: str | None, follow: bool
) -> None:
    roles = folder.summary().get("roles")  # known once the run is complete
    if client and roles and client not in roles:
        raise FedloadError(f"The run has no client {client!r}.")
    seen = 0
    while True:
        is_live = folder.has_writer()  # first, so that no round is missed between the two reads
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
    if summary["status"] == "failed":
        console.print(f"The run failed: {summary['error']}")
    elif summary["status"] == "running" and not is_live:
        console.print("The command that ran it was killed before the run ended.")


def _lines(round: RoundLog, client: str | None, in_detail: bool) -> list[str]:
    if client:
        part = round.by_client.get(client)
        return [f"round {round.round:>2}  {client}  {_describe(part, round.unit) if part else 'idle'}"]
    parts = round.by_client.items() if in_detail else []
    return [str(round), *(f"  {name}  {_describe(part, round.unit)}" for name, part in parts)]


def _describe(part: ClientRound, unit: str) -> str:
    work = []
    if part.loss is not None:
        work.append(f"trained on {part.samples} samples, loss {part.loss:.4f}")
    if part.rmse is not None:
        work.append(f"validation RMSE {part.rmse:.4f} {unit}")
    traffic = f"up {format_bytes(part.bytes_up)}  down {format_bytes(part.bytes_down)}"
    return f"{'; '.join(work) or 'idle'}  {traffic}"
