"""The folder of a report's tables and figures. The user may keep files of their own in it."""

from collections.abc import Mapping
from pathlib import Path

from fedload.errors import FedloadError
from fedload.files import make_private, write_atomically

_LISTING = ".report"  # the names of the files that the last report wrote, one on each line
# A report of format 1 has an empty listing, so these are all the files that it can have written.
_FORMAT_1_TABLES = "answer clients clusters comparison gain importance methods planning settings versions"
_FORMAT_1_FIGURES = "bytes clients error-by-round importance timeline week-testing week-training"
_FORMAT_1_FILES = {
    *(f"{name}.{suffix}" for name in _FORMAT_1_TABLES.split() for suffix in ("csv", "tex")),
    *(f"{name}.svg" for name in _FORMAT_1_FIGURES.split()),
}


def replace_exhibits(folder: Path, files: Mapping[str, bytes], *, is_private: bool) -> None:
    """Writes the report's files. It removes or overwrites only files that an earlier report wrote."""
    listing = folder / _LISTING
    if folder.exists() and not listing.exists():
        raise FedloadError(f"{folder} is in the way of the report's files. Choose another --out.")
    earlier = (
        (set(listing.read_text(encoding="utf-8").split()) or _FORMAT_1_FILES) if folder.exists() else set()
    )
    present = {path.name for path in folder.glob("*")}
    if foreign := sorted(present & set(files) - earlier):
        raise FedloadError(f"{folder / foreign[0]} is in the way of the report's files. Move it.")
    if is_private:
        make_private(folder)
    for name in present & earlier - set(files):
        (folder / name).unlink()
    write_atomically(listing, "\n".join(files).encode())
    for name, content in files.items():
        write_atomically(folder / name, content)
