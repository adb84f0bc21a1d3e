"""Runs one experiment from start to finish, on any back end, and resumes it after an interruption."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeAlias

from fedload.client.identity import TRACEBACK_FILE
from fedload.errors import FedloadError, name_some
from fedload.files import make_private
from fedload.protocol.operator import Progress
from fedload.user_code import Traceback, UserCodeError
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.backends.operator import UnreachableError
from fedload_lab.backends.registry import BACKENDS, QUICK_TO_START, standing_server
from fedload_lab.baselines.pretrained import Fleet, describe_seconds, estimate_seconds
from fedload_lab.execution.completion import write_results
from fedload_lab.execution.tracebacks import StoppedError, write_traceback
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.summary import UnfinishedSummary

Watcher: TypeAlias = Callable[[Progress], None]


class CanceledError(FedloadError):
    """Somebody canceled the run on the server."""


class LastingError(FedloadError):
    """The server stopped a run for a cause that resuming does not change."""


def run_study(study: Study, backend: str, folder: RunFolder, options: Options, watch: Watcher) -> None:
    study.dataset.require_apart(folder.path)
    if "pretrained" in study.experiment.baselines and not options.pretrained_cache:
        seconds = describe_seconds(estimate_seconds(Fleet.of(study), options.workers))
        options.say(f"After the rounds, the pretrained baseline will take {seconds}.")
    is_new_folder = not folder.path.exists()
    summary = UnfinishedSummary(
        id=secrets.token_hex(4),
        backend=backend,
        inputs_sha256=study.fingerprint(),
        server=options.server,
        ignored=options.ignored,
    )
    folder.create(study.experiment, summary, study.user_files)
    try:
        _run_to_end(study.on_a_copy(folder.readings), folder, options, watch)
    except StoppedError:
        raise
    except FedloadError:  # The run was refused before it began, so there is nothing to keep.
        folder.remove(keep_folder=not is_new_folder)
        raise


def resume_run(folder: RunFolder, options: Options, watch: Watcher) -> None:
    summary = folder.summary()
    if summary.status == "canceled":
        raise FedloadError(f"{folder.path} was canceled. {folder.advice()}")
    if summary.status == "complete":
        folder.drop_state()
        return
    experiment, server = folder.experiment(), summary.server
    copy = folder.readings if folder.readings.exists() else None  # A run of format 1 has none.
    study = (
        Study.elsewhere(experiment, server.url, {})
        if server
        else Study.check(experiment, rehearse=False, copy=copy)
    )
    if study.fingerprint() != summary.inputs_sha256:
        raise FedloadError(
            f"The readings, the settings or your own code have changed since {folder.path} began. "
            "Restore them, or start a new run."
        )
    _run_to_end(study, folder, options._replace(server=server), watch)


def cancel_run(folder: RunFolder, say: Callable[[str], None]) -> None:
    """Cancels a run. If a command is running it, that command sees the request and releases the folder."""
    folder.require_unfinished()
    folder.cancel_request.touch()
    try:
        with folder.writing(patience=120):
            folder.require_unfinished()
            summary = folder.summary()
            try:
                if server := standing_server(summary.backend, summary.server):
                    with closing(server):
                        server.cancel(summary.id)
            except FedloadError as error:
                say(f"The server was not told, and may carry on with the run: {error}")
            folder.set_status("canceled")
            folder.drop_state()
    finally:
        folder.cancel_request.unlink(missing_ok=True)


def _run_to_end(study: Study, folder: RunFolder, options: Options, watch: Watcher) -> None:
    with folder.writing():
        summary, has_begun = folder.summary(), False
        try:
            make_private(folder.path)  # A folder of format 1 may still be readable by other users.
            folder.set_status("running")
            with BACKENDS[summary.backend](study, folder, options) as testbed:
                # A run with rounds is not submitted again, or a server that lost it would start over.
                if not folder.rounds():
                    origin = {
                        "preset": options.preset and options.preset[-200:],
                        "folder": str(Path(*folder.path.parts[-2:]))[-200:],
                    }
                    testbed.submit(study.submission(summary.id).model_copy(update=origin))
                run = testbed.resume(summary.id)
                # On QUICK_TO_START back ends the opening checks the data, so a failure there is bad input.
                has_begun = summary.backend not in QUICK_TO_START
                try:
                    for progress in _follow(testbed, run.id, folder, list(study.roles), options):
                        has_begun = has_begun or progress.round > 0 or bool(progress.rounds)
                        if progress.run.has_ended and not has_begun:  # It may have begun between two looks.
                            has_begun = testbed.record(run.id).state.round > 0
                        watch(progress)
                    write_results(testbed, run.id, folder, options, study.dataset)
                except UnreachableError:  # A frozen server would obey a stop much later, for no reason.
                    raise
                except BaseException as error:
                    with suppress(FedloadError):  # The run may have ended, or the server may be unreachable.
                        testbed.stop(run.id, has_failed=isinstance(error, Exception))
                    raise
                finally:
                    with suppress(FedloadError, OSError):
                        testbed.copy_logs(run, folder.logs)
        except (FedloadError, OSError, KeyboardInterrupt) as error:
            reason = (
                f"{error.strerror or error}." if isinstance(error, OSError) else str(error) or "Interrupted."
            )
            with suppress(OSError):  # On a full disk the status stays unwritten, as it does after a kill.
                is_lasting = isinstance(error, LastingError | UserCodeError)
                if isinstance(error, CanceledError):
                    folder.set_status("canceled")
                else:
                    folder.set_status("stopped", reason, can_resume=not is_lasting)
            advice = folder.advice()
            if isinstance(error, KeyboardInterrupt):
                options.say(f"Interrupted. {advice}")
            elif folder.cancel_request.exists():
                raise StoppedError("The run was canceled.") from None
            elif has_begun and isinstance(error, UserCodeError):
                where = write_traceback(folder, error.traceback)
                raise StoppedError(f"{reason}\n{where}\n{advice}", error.traceback) from error.__cause__
            elif has_begun:
                raise StoppedError(f"{reason}\n{advice}") from None
            raise
        folder.drop_state()


def _follow(
    testbed: Testbed, run: str, folder: RunFolder, clients: list[str], options: Options
) -> Iterator[Progress]:
    logged = folder.mend_rounds()
    for progress in testbed.follow(run):
        fresh = tuple(round for round in progress.rounds if round.round > logged)
        for round in fresh:
            folder.add_round(round)
        yield progress.model_copy(update={"rounds": fresh})
        if progress.run.status == "canceled":
            raise CanceledError("The run was canceled.")
        errors = _describe_errors(testbed.client_errors(run, clients)) if progress.run.has_ended else []
        traceback = progress.run.traceback or (_first_traceback(testbed, run, clients) if errors else None)
        if problem := progress.run.error or progress.trouble:
            message = "\n".join([problem, *errors])
            if traceback and not progress.run.can_resume:
                raise UserCodeError(message, "", traceback) from traceback.as_exception()
            raise (FedloadError if progress.run.can_resume else LastingError)(message)
        errors += [write_traceback(folder, traceback)] if traceback else []
        for error in errors:
            options.say(error)
        if folder.cancel_request.exists():
            raise FedloadError("The run was canceled.")


def _first_traceback(testbed: Testbed, run: str, clients: list[str]) -> Traceback | None:
    found = testbed.client_errors(run, clients, TRACEBACK_FILE)
    return Traceback(*json.loads(found[min(found)])) if found else None


def _describe_errors(errors: dict[str, str]) -> list[str]:
    """Describes the clients' errors with their text, since the server is told only their types."""
    clients_by_text: dict[str, list[str]] = {}
    for client, text in errors.items():
        clients_by_text.setdefault("".join(filter(str.isprintable, text[:500])), []).append(client)
    return [f"The error on {name_some(clients)}: {text}" for text, clients in clients_by_text.items()][:3]
