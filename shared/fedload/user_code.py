"""A user's own model, rule, trainer, loss or selection, named as `file.py:object`.

A name may come through the API, so it can only select among the files that the operator supplied.
"""

import builtins
import os
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from fedload.errors import DisclosableError, FedloadError
from fedload.hashing import sha256

UserFiles: TypeAlias = tuple[Path, ...]


class Traceback(NamedTuple):
    """An exception as text, so that it can pass between processes."""

    kind: str
    message: str
    text: str

    @classmethod
    def of(cls, error: BaseException) -> "Traceback":
        return cls(type(error).__name__, str(error), "".join(traceback.format_exception(error)))

    def as_exception(self) -> Exception:
        """An exception of the same built-in type, or of a new type with the same name."""
        known = getattr(builtins, self.kind, None)
        base = known if isinstance(known, type) and issubclass(known, Exception) else Exception
        is_simple = base.__name__ == self.kind and not issubclass(base, UnicodeError | BaseExceptionGroup)
        error: Exception = (base if is_simple else type(self.kind, (Exception,), {}))(self.message)
        error.add_note(f"\nIt was raised in another process:\n{self.text}")
        return error


class UserCodeError(FedloadError):
    """An exception in a user's code. Its text may quote readings, so only `summary` may leave a client."""

    def __init__(self, summary: str, text: str, traceback: Traceback) -> None:
        super().__init__(summary, text, traceback)
        self.text, self.traceback = text, traceback
        self.summary = summary  # the file, the line and the exception's type

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.summary, self.text]))


def split_user_name(name: str) -> tuple[Path, str] | None:
    match = re.fullmatch(r"(.+\.py):([A-Za-z_]\w*)", name)
    return (Path(match[1]), match[2]) if match else None


def supplied_file(name: str, files: UserFiles) -> Path | None:
    """The supplied file that `name` refers to, or None for a built-in name."""
    if not (parts := split_user_name(name)):
        return None
    for file in files:
        if file.name == str(parts[0]):
            return file
    raise DisclosableError(f"{parts[0]} is not among the files that the operator supplied.")


def load_object(name: str, files: UserFiles) -> Any:
    file, attribute = supplied_file(name, files), name.rpartition(":")[2]
    assert file
    with user_code_errors(name):
        module = _run(file, file.read_bytes())
    if not hasattr(module, attribute):
        raise DisclosableError(f"{file.name} has no {attribute!r}.")
    return getattr(module, attribute)


@contextmanager
def user_code_errors(name: str) -> Iterator[None]:
    """An exception in a user's code becomes a message with its file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, UserCodeError) or not (parts := split_user_name(name)):
            raise
        file = parts[0].name
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).name == file]
        # A signal handler raised this exit, not the user's code.
        if isinstance(error, SystemExit) and Path(frames[-1].filename).name != file:
            raise
        if not lines and isinstance(error, FedloadError):  # fedload raised it, not the user
            raise
        where = f"{file}, line {lines[-1]}" if lines else file
        # Code that was passed as an object comes from a notebook's cell or a script, and not from the file.
        if not lines and (own := [each for each in frames if not is_installed(each.filename)]):
            where = f"{own[-1].name}, line {own[-1].lineno}"
        text = " ".join(str(error).split())[:300]
        raise UserCodeError(f"{where}: {type(error).__name__}", text, Traceback.of(error)) from error


def is_installed(file: str) -> bool:
    """Whether a source file belongs to Python, to fedload or to another package, and not to the user."""
    folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages(), "<frozen"
    packages = (sys.modules.get(name) for name in ("fedload", "fedload_lab", "fedload_server"))
    ours = (f"{package.__path__[0]}{os.sep}" for package in packages if package)
    return file.startswith((*folders, *ours))


def describe_files(files: UserFiles) -> dict[str, str]:
    return {file.name: sha256(file.read_bytes())[:16] for file in files}


@lru_cache(maxsize=8)
def _run(file: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"fedload_user_{sha256(source)[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up there
    exec(compile(source, file, "exec"), module.__dict__)
    return module


def own_module(name: str) -> Path | None:
    """The file of a module that can be imported and is the user's own."""
    spec = PathFinder.find_spec(name.partition(".")[0])
    origin = spec.origin if spec and not name.startswith("fedload") else None
    return Path(origin) if origin and not is_installed(origin) else None
