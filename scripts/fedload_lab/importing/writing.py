"""Writing a data set: all of it or nothing, and never over another unasked."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.errors import FedloadError
from fedload.series.readings import METER_FILE, READINGS_FILE, write_readings
from fedload_lab.importing.findings import Findings
from fedload_lab.importing.importer import Importer
from fedload_lab.importing.intake import Progress
from fedload_lab.importing.options import ImportOptions


def import_files(
    paths: Sequence[Path],
    out: Path | None,
    options: ImportOptions,
    overwrite: bool = False,
    progress: Progress = lambda *_: None,
) -> Findings:
    """With no `out`, only look."""
    if out:
        out = out.resolve()
        _require_free(out, overwrite)
    # Beside the result: a rename there is atomic, and the system's scratch folder may be memory.
    beside = out and next(folder for folder in out.parents if folder.exists())
    with (
        TemporaryDirectory(dir=beside, prefix=".fedload-import-") as scratch,
        closing(Importer(options, Path(scratch), progress)) as importer,
    ):
        draft = Path(scratch) / "new"
        for name, readings in importer.clients(paths):
            if out:
                write_readings(draft / name, readings)
                _share_with_container(draft / name)
        if out:
            _require_free(out, overwrite)
            out.parent.mkdir(parents=True, exist_ok=True)
            _swap(draft, out, Path(scratch) / "old")
    return importer.findings


def _require_free(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    is_dataset = out.is_dir() and all(
        folder.is_dir() and {file.name for file in folder.iterdir()} == {METER_FILE, READINGS_FILE}
        for folder in out.iterdir()
    )
    if not is_dataset:
        raise FedloadError(f"{out} holds something other than a data set. Choose another --out.")
    if not overwrite:
        raise FedloadError(f"{out} holds a data set. Choose another --out, or add --overwrite.")


def _share_with_container(folder: Path) -> None:
    """A container's user must read this. The folder above it still follows the user's umask."""
    folder.chmod(0o755)
    for file in folder.iterdir():
        file.chmod(0o644)


def _swap(draft: Path, out: Path, old: Path) -> None:
    try:
        if out.exists():
            out.rename(old)
        draft.rename(out)
    except BaseException:
        if old.exists() and not out.exists():
            old.rename(out)
        raise
