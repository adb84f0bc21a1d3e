"""The model that a client keeps from a run, and the one that a device has in use."""

from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from fedload.basics import Tensor
from fedload.client.forecaster import Feeding
from fedload.client.identity import kept_files
from fedload.client.runtime import open_plan
from fedload.client.stored_model import StoredModel
from fedload.errors import DamagedFileError, FedloadError
from fedload.files import write_atomically
from fedload.protocol.buffers import decode_weights
from fedload.protocol.masking import WithBytes
from fedload.user_code import UserFiles

IN_USE_FILE = "in-use.json"


def open_kept_model(
    storage: Path, run: str, plan: bytes, global_model: bytes, user_files: UserFiles
) -> StoredModel:
    """The client's personal model or, if it did not finish the run, the global one."""
    recipe, runtime = open_plan(plan, user_files)
    # The feeding is written last, so a folder that has it is whole.
    if not ((folder := kept_files(storage, run)) / "feeding.json").exists():
        return StoredModel(recipe, runtime, decode_weights(global_model, recipe.size))
    shared = _weights(folder / "shared.npy", recipe.size) if recipe.personalization.adaptive else None
    personal = _weights(folder / "personal.npy", recipe.size)
    return StoredModel(recipe, runtime, personal, shared, Feeding.read(folder / "feeding.json"))


class InUse(WithBytes):
    """What a device needs, besides its kept files, to forecast with no server."""

    run: str
    plan: bytes
    global_model: bytes = b""
    client: str | None = None
    readings: Path | None = None
    user_files: tuple[Path, ...] = ()

    @classmethod
    def read(cls, storage: Path) -> Self:
        try:
            return cls.model_validate_json((storage / IN_USE_FILE).read_bytes())
        except ValidationError:
            raise DamagedFileError(
                storage / IN_USE_FILE, "Remove it. The next run writes it again."
            ) from None
        except FileNotFoundError:
            # A folder of format 1 has no such file, but it still holds the plan of its last run.
            for plan in storage.glob("held/*/plan"):
                if (kept_files(storage, plan.parent.name) / "feeding.json").exists():
                    return cls(run=plan.parent.name, plan=plan.read_bytes())
        raise FedloadError(f"{storage} has no model yet. A device gets one when it finishes a run.")

    def write(self, storage: Path) -> None:
        file = storage / IN_USE_FILE
        if not file.exists() or file.read_bytes() != self.encode():
            write_atomically(file, self.encode(), durable=True, mode=0o600)

    def open(self, storage: Path) -> StoredModel:
        return open_kept_model(storage, self.run, self.plan, self.global_model, self.user_files)


def _weights(file: Path, size: int) -> Tensor:
    try:
        return decode_weights(np.load(BytesIO(file.read_bytes())).tobytes(), size)
    except (ValueError, EOFError, FedloadError):
        raise DamagedFileError(file) from None
