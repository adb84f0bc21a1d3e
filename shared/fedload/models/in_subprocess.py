"""Work that needs TensorFlow runs in a process of its own, so that its memory is freed afterwards."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from fedload.errors import FedloadError
from fedload.models.spec import ModelSpec
from fedload.user_code import Traceback, UserCodeError, UserFiles


def run_in_subprocess(module: str, spec: ModelSpec, arguments: list[object], user_files: UserFiles) -> None:
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            "-m",
            module,
            json.dumps(list(map(str, spec.sources(user_files)))),
            *map(str, arguments),
        ],
        input=spec.encode(),
        capture_output=True,
        check=False,
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
    )
    if done.returncode < 0:  # A signal does not mean that the model is faulty, so the run may be resumed.
        raise ChildProcessError("The process that builds the model was killed, perhaps for lack of memory.")
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
        if done.returncode == _USERS_ERROR:
            summary, text, traceback = json.loads(lines[-1])
            error = UserCodeError(f"The model could not be built: {summary}", text, Traceback(*traceback))
            raise error from error.traceback.as_exception()
        raise FedloadError(f"The model could not be built: {lines[-1]}")


_USERS_ERROR = 3


def serve_in_subprocess(work: Callable[..., None]) -> None:
    """The child process's side of `run_in_subprocess`."""
    files, *arguments = sys.argv[1:]
    try:
        work(
            ModelSpec.model_validate_json(sys.stdin.buffer.read()),
            tuple(map(Path, json.loads(files))),
            *arguments,
        )
    except UserCodeError as error:
        print(f"\n{json.dumps([error.summary, error.text, error.traceback])}", file=sys.stderr, flush=True)
        os._exit(_USERS_ERROR)  # TensorFlow could print more on a normal exit.
    except FedloadError as error:
        sys.exit(str(error))
