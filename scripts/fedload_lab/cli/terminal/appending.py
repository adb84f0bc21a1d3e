"""What `fedload import --append` shows. A device runs this too, so it imports no pandas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fedload.errors import name_some
from fedload.series.times import format_stamp
from fedload_lab.importing.appending import Appended

_MAX_NAMED = 20


@contextmanager
def import_progress(console: Console) -> Iterator[Callable[[str, int, int], None]]:
    columns = BarColumn(bar_width=30), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("opening", total=None)
        yield lambda activity, done, total: bar.update(
            task, description=activity, completed=done, total=total
        )


def print_appended(console: Console, appended: Appended, *, is_dry_run: bool) -> None:
    for note in appended.notes:
        console.print(note)
    for client, corrections in list(appended.corrections.items())[:_MAX_NAMED]:
        named = [f"{format_stamp(time)} from {old:.9g} to {new:.9g}" for time, old, new in corrections]
        console.print(f"Corrected for {client}, in {appended.unit}: {name_some(named, 3)}.")
    if len(appended.corrections) > _MAX_NAMED:
        console.print(f"Also corrected: {name_some(list(appended.corrections)[_MAX_NAMED:])}.")
    if appended.new_clients:
        console.print(f"New clients: {name_some(appended.new_clients, _MAX_NAMED)}.")
    gained = [count for count in appended.added.values() if count]
    corrected = sum(map(len, appended.corrections.values()))
    console.print(
        f"New readings: {sum(gained):,}, for {len(gained):,} clients. Corrected readings: {corrected:,}."
        + (f" The latest is for {format_stamp(appended.end)}." if gained and appended.end else "")
        + " Nothing was written." * is_dry_run
    )
