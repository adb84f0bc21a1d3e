"""Writes a data set completely or not at all, and replaces an existing one only when asked to."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from fedload.errors import FedloadError
from fedload.files import draft_folder, make_private
from fedload.series.readings import METER_FILE, READINGS_FILE, write_readings
from fedload_lab.importing.findings import Findings
from fedload_lab.importing.importer import Importer
from fedload_lab.importing.intake import Progress
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.staging import share_with_container


def import_files(
    paths: Sequence[Path],
    out: Path | None,
    options: ImportOptions,
    overwrite: bool = False,
    progress: Progress = lambda *_: None,
) -> Findings:
    """Imports the files into `out`. With no `out`, it returns the findings and writes no data set."""
    if out:
        out = out.resolve()
        _require_free(out, overwrite)
    # The draft goes beside `out`, where a rename is atomic. The system's temporary folder may be in memory.
    beside = out and next(folder for folder in out.parents if folder.exists())
    with (
        draft_folder(beside) as scratch,
        closing(Importer(options, scratch, progress)) as importer,
    ):
        make_private(draft := scratch / "new")
        for name, readings in importer.clients(paths):
            if out:
                write_readings(draft / name, readings)
                share_with_container(draft / name)
        if out:
            _require_free(out, overwrite)
            out.parent.mkdir(parents=True, exist_ok=True)
            _swap(draft, out, scratch / "old")
    return importer.findings


def _require_free(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    is_dataset = out.is_dir() and all(
        folder.is_dir() and {file.name for file in folder.iterdir()} == {METER_FILE, READINGS_FILE}
        for folder in out.iterdir()
        if not folder.name.startswith(".fedload-")
    )
    if not is_dataset:
        raise FedloadError(f"{out} holds something other than a data set. Choose another --out.")
    if not overwrite:
        raise FedloadError(f"{out} holds a data set. Choose another --out, or add --append or --overwrite.")


def _swap(draft: Path, out: Path, old: Path) -> None:
    """Replaces `out`. Until that succeeds, the old data set stays out of the scratch folder.

    A scratch folder is deleted after a kill, and the old data set would be lost with it.
    """
    aside = out.with_name(f"{out.name}.replaced-{os.getpid()}")
    try:
        if out.exists():
            out.rename(aside)
        draft.rename(out)
    finally:
        if aside.exists():
            aside.rename(old if out.exists() else out)
