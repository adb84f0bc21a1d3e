"""A masked lab run is repeated without masking and noise, so that its report can show what they cost."""

import shutil

from fedload.errors import FedloadError
from fedload.experiment.schema import FeederSettings, PrivacySettings
from fedload_lab.backends.base import Options
from fedload_lab.execution.runner import run_study
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study


def repeat_unprotected(run: RunFolder, options: Options) -> None:
    """Writes `run.unprotected`, unless it is there already or the run cannot have one."""
    summary, repeat = run.complete_summary(), run.unprotected
    if not summary.privacy.masking or summary.server or not summary.has_test or repeat.is_complete():
        return
    options.say("Repeating the run without protection, to report what that costs. --no-report skips this.")
    experiment = (
        run.experiment()
        .without_lab_baselines()
        .model_copy(update={"privacy": PrivacySettings(), "feeders": FeederSettings()})
    )
    # These settings had no effect on the run, so they must have none on the repeat.
    experiment = experiment.with_setting("codecs.updates", ())
    if summary.privacy.delta:
        experiment = experiment.with_setting("training.patience", 0)
    shutil.rmtree(repeat.path, ignore_errors=True)
    try:
        study = Study.check(experiment, rehearse=False)
        if any(study.dataset.hashes.get(client) != hash for client, hash in summary.data_hashes.items()):
            raise FedloadError(f"{study.dataset.name} has changed since the run.")
        # Bytes can be compared only between back ends that count the same headers.
        backend = "process" if summary.headers_counted else "sim"
        run_study(study, backend, repeat, Options(lambda _: None, options.workers), lambda _: None)
    except FedloadError as error:
        options.say(f"The repeat failed, so the report has no cost: {str(error).splitlines()[0]}")
        shutil.rmtree(repeat.path, ignore_errors=True)
