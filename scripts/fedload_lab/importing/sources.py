"""From the paths that the user names to tables: folders, archives and compression."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from fedload.errors import FedloadError
from fedload_lab.importing.readers import READERS
from fedload_lab.importing.readers.text import read_text
from fedload_lab.importing.table import File, Table

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_READER_BY_SUFFIX = {suffix: reader for suffixes, reader in READERS.items() for suffix in suffixes}
_NOT_READINGS = re.compile(r"[.~]|__MACOSX|readme|licen[cs]e|metadata", re.IGNORECASE)
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    BadZipFile,
    ParseError,
    csv.Error,
    lzma.LZMAError,
    zlib.error,
    pa.ArrowException,
)


def find_files(paths: Iterable[Path]) -> list[File]:
    files: list[File] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            raise FedloadError(f"{path} does not exist.")
        with naming_damage(path):
            found = list(_files_in(path) if path.is_dir() else _unpacked(path))
        if not found:
            raise FedloadError(f"{path} holds no file that ends in {', '.join(_READER_BY_SUFFIX)}.")
        files += found
    return files


def open_tables(file: File) -> Iterator[Table]:
    with naming_damage(file.path):
        yield from _READER_BY_SUFFIX.get(file.path.suffix.lower(), read_text)(file)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turns each library's exceptions for a truncated or malformed file into an error that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        raise FedloadError(f"{path} cannot be read: {str(error).strip()}") from None


def _files_in(folder: Path) -> Iterator[File]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and _may_hold_readings(path.relative_to(folder)):
            yield from (file for file in _unpacked(path) if file.path.suffix.lower() in _READER_BY_SUFFIX)


def _unpacked(path: Path) -> Iterator[File]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with ZipFile(path) as archive:
            names = sorted(archive.namelist())
        for name in names:
            if Path(name).suffix.lower() in _READER_BY_SUFFIX and _may_hold_readings(Path(name)):
                yield File(path / name.lstrip("/"), partial(_open_member, path, name))
    elif suffix in _DECOMPRESSORS:
        yield File(path.with_suffix(""), partial(_DECOMPRESSORS[suffix], path))
    else:
        yield File(path, lambda: path.open("rb"))


def _open_member(archive_path: Path, name: str) -> IO[bytes]:
    with ZipFile(archive_path) as archive:
        try:
            return archive.open(name)
        # The archive needs a password, or a compression method that Python lacks.
        except RuntimeError as error:
            raise BadZipFile(error) from None


def _may_hold_readings(path: Path) -> bool:
    return not any(_NOT_READINGS.match(part) for part in path.parts)
