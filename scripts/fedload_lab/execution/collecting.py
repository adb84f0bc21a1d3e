"""Run folders for runs that the lab did not start, such as a fresh testbed's first."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from fedload.errors import FedloadError
from fedload.files import draft_folder
from fedload_lab.backends.base import Options
from fedload_lab.backends.docker.containers import Containers
from fedload_lab.backends.docker.engine import Project
from fedload_lab.execution.completion import write_results
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import UnfinishedSummary


def collect_runs(root: Path, say: Callable[[str], None]) -> Iterator[RunFolder]:
    collected = _complete_runs(root)
    with closing(Containers.standing(Project())) as testbed:
        for run in testbed.runs():
            if run.id in collected:
                say(f"Run {run.id} is in {collected[run.id]}.")
            elif run.status != "complete":
                say(f"Run {run.id} is {run.status}. {run.error or ''}".rstrip())
            else:
                folder = RunFolder(root / f"testbed-{run.id}")
                folder.require_unused()
                root.mkdir(parents=True, exist_ok=True)
                with draft_folder(root) as scratch:
                    draft = RunFolder(scratch / "run")
                    record = testbed.record(run.id)
                    draft.create(record.state.experiment, UnfinishedSummary(id=run.id, backend="docker"))
                    for round in record.rounds:
                        draft.add_round(round)
                    testbed.copy_logs(run, draft.logs)
                    write_results(testbed, run.id, draft, Options(say))
                    draft.path.replace(folder.path)
                yield folder


def _complete_runs(root: Path) -> dict[str, Path]:
    found = {}
    for path in root.glob("*"):
        with suppress(FedloadError):
            summary = RunFolder.open(path).summary()
            if summary.status == "complete":
                found[summary.id] = path
    return found
