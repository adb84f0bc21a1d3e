"""A device's state folder, and the version of its format."""

from pathlib import Path

from fedload.errors import DamagedFileError, FedloadError
from fedload.files import write_atomically

FORMAT = 2


def require_known_format(folder: Path) -> None:
    """Refuses a folder of a newer format, and marks an older one with the current format.

    Format 1 has no `format` file, and no checksums in its file names. Its files are read as they are.
    """
    if read_format(folder) < FORMAT:
        write_atomically(folder / "format", b"%d\n" % FORMAT, durable=True)


def read_format(folder: Path) -> int:
    """Raises FedloadError for a newer format than this code knows."""
    marker = folder / "format"
    found = marker.read_bytes().strip() if marker.exists() else b"1"
    if not found.isdigit():
        raise DamagedFileError(marker)
    if int(found) > FORMAT:
        raise FedloadError(
            f"{folder} has format {int(found)}; this fedload reads up to {FORMAT}. Upgrade it."
        )
    return int(found)
