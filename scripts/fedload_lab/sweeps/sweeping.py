"""A whole sweep, for the command and the API alike: from the request to the folder's tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedload.errors import FedloadError
from fedload.experiment.loading import written_keys
from fedload.experiment.schema import Experiment
from fedload.experiment.unused import unused_settings
from fedload.files import spreadsheet_text, write_atomically
from fedload_lab.backends.base import Options
from fedload_lab.backends.registry import choose_backend
from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.comparison import Comparison, compare_runs
from fedload_lab.sweeps.costs import gather_rounds
from fedload_lab.sweeps.folder import Focus, Sweep, settings_of_format_1
from fedload_lab.sweeps.grid import Cell, default_folder, make_grid, require_method
from fedload_lab.sweeps.running import run_sweep


class SweepRequest(NamedTuple):
    experiment: str
    scenario: int | None
    overrides: Mapping[str, Any]
    varied: Sequence[tuple[str, list[Any]]]
    seeds: int
    focus: Focus
    backend: str
    out: Path | None


class CompleteSweep(NamedTuple):
    folder: Path
    cells: list[Cell]
    runs: list[RunFolder]
    focus: Focus
    comparison: Comparison


def run_and_compare(
    request: SweepRequest,
    options: Options,
    with_data_set: Callable[[Experiment], Experiment],
    warn: Callable[[str], None] | None = None,
) -> CompleteSweep:
    """`with_data_set` imports a file that an experiment names. `warn` defaults to `options.say`."""
    source, scenario, overrides, varied, seeds, focus, backend, out = request
    written = written_keys(source, overrides) | {key for key, _ in varied}
    kept = {key: value for key, value in settings_of_format_1(out).items() if key not in written}
    cells = make_grid(source, scenario, kept | dict(overrides), varied, seeds)
    require_method(cells, focus.against)
    for sentence in unused_settings(written, [cell.experiment for cell in cells]):
        (warn or options.say)(sentence)
    if focus.role == "test" and not all(cell.experiment.data.test_clients for cell in cells):
        raise FedloadError("--role test needs testing clients. Set data.test_clients.")
    cells = [cell._replace(experiment=with_data_set(cell.experiment)) for cell in cells]
    folder = out or default_folder(source, cells)
    runs = run_sweep(cells, choose_backend(backend)[0], folder, options)

    for cell, run in zip(cells, runs, strict=True):
        if run.traceback_file.exists():
            (warn or options.say)(
                f"With {cell.setting}, your code failed on some clients. See {run.traceback_file}."
            )
    comparison = compare_runs(cells, runs, focus)
    if any(cell.key and cell.key != cell.setting for cell in cells):
        focus = focus.model_copy(update={"names": {cell.folder_name: cell.setting for cell in cells}})
    Sweep(runs=tuple(run.path.name for run in runs), focus=focus).write(folder)
    for name, table in ("comparison", comparison.table), ("rounds", gather_rounds(cells, runs)):
        safe = table.assign(setting=table["setting"].map(spreadsheet_text))
        write_atomically(folder / f"{name}.csv", safe.to_csv(index=False, float_format="%.7g").encode())
    return CompleteSweep(folder, cells, runs, focus, comparison)
