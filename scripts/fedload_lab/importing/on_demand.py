"""A file given where a data set is expected is imported once, into `datasets/`."""

import hashlib
from pathlib import Path

from fedload.hashing import code_version
from fedload_lab.importing.names import folder_names


def dataset_for(file: Path) -> Path:
    """Named after the content and the importer, so that a changed file never runs as the old one."""
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(f"{file.name} {code_version('fedload_lab.importing')}".encode(errors="replace"))
    [stem] = folder_names([file.name.partition(".")[0]]).values()
    return Path("datasets") / f"{stem}-{digest.hexdigest()[:8]}"
