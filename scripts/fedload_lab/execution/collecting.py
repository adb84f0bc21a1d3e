"""Run folders for runs that the lab did not start, such as a fresh testbed's first."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fedload.errors import FedloadError
from fedload.files import draft_folder
from fedload_lab.backends.base import Options
from fedload_lab.execution.completion import write_results
from fedload_lab.execution.run_ids import folders_by_id, server_with
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import ServerAccess, UnfinishedSummary


def collect_runs(
    root: Path, say: Callable[[str], None], access: ServerAccess | None = None, wanted: str | None = None
) -> Iterator[RunFolder]:
    collected = {id: folder.path for id, folder in folders_by_id(root).items() if folder.is_complete()}
    with server_with(wanted, access) as testbed:
        for run in (each for each in testbed.runs() if wanted in (None, each.id)):
            if run.id in collected:
                say(f"Run {run.id} is in {collected[run.id]}.")
            elif run.status != "complete" and wanted:
                raise FedloadError(f"Run {run.id} is {run.status}, and only a complete run has results.")
            elif run.status != "complete":
                say(f"Run {run.id} is {run.status}. {run.error or ''}".rstrip())
            else:
                folder = RunFolder(root / f"{'pilot' if access else 'testbed'}-{run.id}")
                folder.require_unused()
                root.mkdir(parents=True, exist_ok=True)
                with draft_folder(root) as scratch:
                    draft = RunFolder(scratch / "run")
                    record = testbed.record(run.id)
                    summary = UnfinishedSummary(
                        id=run.id, backend="server" if access else "docker", server=access
                    )
                    draft.create(record.state.experiment, summary)
                    for round in record.rounds:
                        draft.add_round(round)
                    testbed.copy_logs(run, draft.logs)
                    write_results(testbed, run.id, draft, Options(say))
                    draft.path.replace(folder.path)
                yield folder
