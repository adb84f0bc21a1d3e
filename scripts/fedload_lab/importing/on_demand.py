"""A file given where a data set is expected is imported once, into `datasets/`."""

import hashlib
from pathlib import Path

from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.hashing import code_version
from fedload_lab.importing.findings import Findings
from fedload_lab.importing.intake import Progress
from fedload_lab.importing.names import folder_names
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.writing import import_files


def dataset_for(file: Path, options: ImportOptions | None = None) -> Path:
    """The data set's folder. Its name hashes the file and the importer, so it is never stale."""
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(f"{file.name} {code_version('fedload_lab.importing')}".encode(errors="replace"))
    if options and (options.unit or options.timezone or options.wide):
        digest.update(f"{options.unit} {options.timezone} {options.wide}".encode())
    [stem] = folder_names([file.name.partition(".")[0]]).values()
    return Path("datasets") / f"{stem}-{digest.hexdigest()[:8]}"


def import_once(
    file: Path, options: ImportOptions, progress: Progress = lambda *_: None
) -> tuple[Path, Findings | None]:
    folder = dataset_for(file, options)
    return folder, None if folder.exists() else import_files([file], folder, options, progress=progress)


def with_data_set(experiment: Experiment, progress: Progress) -> tuple[Experiment, Findings | None]:
    """Imports the file that an experiment names as its data. Only a new import returns findings."""
    if not (file := Path(experiment.data.path)).is_file():
        return experiment, None
    try:
        folder, findings = import_once(file, ImportOptions(), progress)
    except FedloadError as error:
        hint = f"\nOptions go to `fedload import {file} --out DIR`; then run on DIR."
        raise FedloadError(f"{error}{hint if ' --' in str(error) else ''}") from None
    return experiment.with_setting("data.path", str(folder)), findings
