"""Work that needs TensorFlow runs in a process of its own, so that its memory is freed afterwards."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from fedload.errors import FedloadError
from fedload.models.spec import ModelSpec
from fedload.user_code import UserFiles, supplied_file


def run_in_subprocess(module: str, spec: ModelSpec, arguments: list[object], user_files: UserFiles) -> None:
    user_file = supplied_file(spec.name, user_files) or ""
    done = subprocess.run(
        [sys.executable, "-P", "-m", module, str(user_file), *map(str, arguments)],
        input=spec.encode(),
        capture_output=True,
        check=False,
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
    )
    if done.returncode < 0:  # A signal does not mean that the model is faulty, so the run may be resumed.
        raise ChildProcessError("The process that builds the model was killed, perhaps for lack of memory.")
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
        raise FedloadError(f"The model could not be built: {lines[-1]}")


def serve_in_subprocess(work: Callable[..., None]) -> None:
    """The child process's side of `run_in_subprocess`."""
    file, *arguments = sys.argv[1:]
    try:
        work(
            ModelSpec.model_validate_json(sys.stdin.buffer.read()),
            (Path(file),) if file else (),
            *arguments,
        )
    except FedloadError as error:
        sys.exit(str(error))
