"""A progress bar for a run, with a line for each round above it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fedload.errors import name_some
from fedload.protocol.operator import Progress
from fedload_lab.execution.build_notice import BuildNotice

_ACTIVITIES = {
    "": "waiting for the testbed",
    "describe": "clients describe their data",
    "survey": "clients count their samples",
    "train": "round {round}: training",
    "buffered": "round {round}: training, asynchronously",
    "evaluate": "round {round}: evaluating",
    "compare": "comparing with the model before",
    "masked_compare": "comparing with the model before, masked",
    "finish": "personalizing and scoring",
    "masked_moments": "summing the weather's moments, masked",
    "masked_train": "round {round}: training, masked",
    "masked_evaluate": "round {round}: evaluating, masked",
    "private_finish": "personalizing and scoring",
    "feeders": "summing the feeders",
    "void_sum": "summing the feeders",
    "masked_counts": "counting a feeder's readings, masked",
    "masked_load": "summing a feeder's load, masked",
    "masked_scores": "summing the scores, masked",
}


@contextmanager
def progress_bar(console: Console, rounds: int) -> Iterator[Callable[[Progress], None]]:
    columns = (BarColumn(bar_width=30), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with (
        Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        BuildNotice(console.print) as building,
    ):
        task = bar.add_task(_ACTIVITIES[""], total=rounds + 1)
        queued, said = False, set[str]()

        def watch(progress: Progress) -> None:
            nonlocal queued
            building.watch(progress)
            if progress.run.id not in said:
                said.add(progress.run.id)
                console.print(f"Run: {progress.run.id}")
            if progress.queued_behind and not queued:
                queued = True
                console.print(
                    f"Queued behind run {progress.queued_behind}. The server's log shows that run's rounds."
                )
            for notice in progress.ignored:
                if notice not in said:
                    said.add(notice)
                    console.print(notice)
            for round in progress.rounds:
                console.print(str(round))
            if progress.stage:
                bar.update(task, completed=_rounds_done(progress, rounds), description=_activity(progress))

        yield watch


def _rounds_done(progress: Progress, rounds: int) -> float:
    share = 1 - progress.waiting / max(progress.tasks, 1)
    within = {"train": 0.9 * share, "evaluate": 0.9 + 0.1 * share}
    if progress.stage in within:
        return progress.round - 1 + within[progress.stage]
    return rounds + share if progress.stage in ("finish", "private_finish") else max(progress.round - 1, 0)


def _activity(progress: Progress) -> str:
    if progress.stage == "survey" and not progress.waiting_for:
        return "building the plan"
    activity = _ACTIVITIES.get(progress.stage, f"round {{round}}: {progress.stage}").format(
        round=progress.round
    )
    return f"{activity} ({name_some(list(progress.waiting_for), 2)})" if progress.waiting_for else activity
