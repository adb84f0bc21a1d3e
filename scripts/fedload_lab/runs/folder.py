"""A run on disk. docs/runs.md describes each file."""

import json
import shutil
import tomllib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from io import BytesIO
from itertools import count
from lzma import LZMAError
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
import tomli_w
from pydantic import TypeAdapter, ValidationError

from fedload.basics import Tensor
from fedload.client.forecaster import Feeding
from fedload.errors import DamagedFileError, FedloadError, name_some
from fedload.experiment.loading import load_experiment
from fedload.experiment.schema import Experiment
from fedload.files import exclusive, is_locked, make_private, spreadsheet_text, write_atomically
from fedload.hashing import sha256
from fedload.protocol.buffers import decode_weights
from fedload.protocol.plan import Plan
from fedload.protocol.round_log import RoundLog
from fedload.user_code import UserFiles
from fedload_lab.runs.summary import FORMAT, SUMMARY, CompleteSummary, UnfinishedSummary

_CHECKSUMS = TypeAdapter(dict[str, str])

ContentT = TypeVar("ContentT")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        folder = cls(path)
        try:
            found = json.loads((path / "summary.json").read_bytes())["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise FedloadError(f"{path} is not a run folder: it has no readable summary.json.") from None
        if found not in range(1, FORMAT + 1):
            raise FedloadError(f"{path} has format {found}; this fedload reads up to {FORMAT}. Upgrade it.")
        folder.summary()  # This reports a damaged summary at once.
        return folder

    def require_unused(self) -> None:
        """The traceback of a run that could not begin does not count, so its command can be tried again."""
        others = (each for each in self.path.rglob("*") if each not in (self.logs, self.traceback_file))
        is_begun = self.logs.exists() and not self.traceback_file.exists()
        if self.path.exists() and (not self.path.is_dir() or is_begun or any(others)):
            holds = "another run" if (self.path / "summary.json").exists() else "other content"
            raise FedloadError(f"{self.path} holds {holds}. Choose another output folder.")

    def create(self, experiment: Experiment, summary: UnfinishedSummary, user_files: UserFiles = ()) -> None:
        self.create_files(experiment, user_files)
        (self.path / "rounds.jsonl").touch()
        self.write_summary(summary)

    def claim(self) -> None:
        self.require_unused()
        if self.traceback_file.exists():
            shutil.rmtree(self.logs)
        make_private(self.path)

    def create_files(self, experiment: Experiment, user_files: UserFiles) -> None:
        self.claim()
        self.logs.mkdir()  # This fails if another run has claimed the folder meanwhile.
        # The user's files are copied beside experiment.toml, so that it can still repeat the run.
        for file in user_files:
            (self.path / file.name).write_bytes(file.read_bytes())
        self.experiment_file.write_text(
            tomli_w.dumps(experiment.model_dump(exclude_none=True)), encoding="utf-8"
        )

    def remove(self, keep_folder: bool) -> None:
        for entry in self.path.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if not keep_folder:
            self.path.rmdir()

    @property
    def experiment_file(self) -> Path:
        return self.path / "experiment.toml"

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.xz"

    @property
    def checksums_file(self) -> Path:
        return self.path / "checksums.json"

    @property
    def state(self) -> Path:
        """The server's store and the clients' storage, on a local back end, until the run is complete."""
        return self.path / "state"

    @property
    def server_state(self) -> Path:
        return self.state / "server"

    @property
    def readings(self) -> Path:
        """A copy of the data set from the run's start, so that new readings do not disturb the run."""
        return self.state / "readings"

    @property
    def client_states(self) -> Path:
        return self.state / "clients"

    @property
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def traceback_file(self) -> Path:
        return self.logs / "traceback.txt"

    @property
    def clients(self) -> Path:
        return self.path / "clients"

    @property
    def feeders(self) -> Path:
        return self.path / "feeders"

    @property
    def unprotected(self) -> "RunFolder":
        """The same run without masking and noise. Only a masked lab run with a report has one."""
        return RunFolder(self.path / "unprotected")

    def is_complete(self) -> bool:
        return (self.path / "summary.json").exists() and self.summary().status == "complete"

    def writing(self, patience: float = 1) -> AbstractContextManager[None]:
        return exclusive(self.logs, f"Another command is running {self.path}.", patience)

    def has_writer(self) -> bool:
        return self.logs.exists() and is_locked(self.logs)

    def drop_state(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)

    def experiment(self) -> Experiment:
        self.settings()  # This refuses a truncated file, which would otherwise load with defaults.
        return load_experiment(str(self.experiment_file))

    def settings(self) -> dict[str, Any]:
        """The settings as experiment.toml has them, with no path resolved."""
        settings = self.read(
            self.experiment_file.name, lambda content: tomllib.loads(content.decode("utf-8-sig"))
        )
        if not {"seed", "data", "model", "training", "faults"} <= set(settings):
            raise DamagedFileError(self.experiment_file)
        return settings

    def summary(self) -> UnfinishedSummary | CompleteSummary:
        try:
            return SUMMARY.validate_json((self.path / "summary.json").read_bytes())
        except ValidationError:
            raise DamagedFileError(self.path / "summary.json") from None

    def complete_summary(self) -> CompleteSummary:
        if isinstance(summary := self.summary(), UnfinishedSummary):
            raise FedloadError(f"{self.path} is not a complete run: it is {summary.status}. {self.advice()}")
        return summary

    def write_summary(self, summary: UnfinishedSummary | CompleteSummary) -> None:
        fields = summary.model_dump(mode="json", exclude_none=True)
        write_atomically(self.path / "summary.json", json.dumps(fields, indent=2).encode() + b"\n")

    def set_status(
        self,
        status: Literal["running", "stopped", "canceled"],
        error: str | None = None,
        can_resume: bool | None = None,
    ) -> None:
        """Also sets the folder's format to the current one, since this code goes on to write to it."""
        run = self.summary()
        self.write_summary(
            UnfinishedSummary(
                id=run.id,
                backend=run.backend,
                inputs_sha256=run.inputs_sha256,
                server=run.server,
                ignored=run.ignored,
                status=status,
                error=error,
                can_resume=can_resume,
            )
        )

    def add_round(self, round: RoundLog) -> None:
        with (self.path / "rounds.jsonl").open("ab") as file:
            file.write(round.encode() + b"\n")
        with (self.logs / "rounds.log").open("a", encoding="utf-8") as file:
            file.write(f"{round}\n")

    def rounds(self) -> list[RoundLog]:
        def parse(content: bytes) -> list[RoundLog]:
            *lines, _unfinished = content.split(b"\n")
            return [RoundLog.model_validate_json(line) for line in lines]

        return self.read("rounds.jsonl", parse)

    def mend_rounds(self) -> int:
        """Rewrites both round logs without any half-written line. Returns the number of rounds."""
        rounds = self.rounds()
        write_atomically(self.path / "rounds.jsonl", b"".join(round.encode() + b"\n" for round in rounds))
        write_atomically(self.logs / "rounds.log", "".join(f"{round}\n" for round in rounds).encode())
        return len(rounds)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        safe = table.assign(
            **{name: table[name].map(spreadsheet_text) for name in ("client", "feature") if name in table}
        )
        write_atomically(self.path / f"{name}.csv", safe.to_csv(index=False).encode())

    def has_table(self, name: str) -> bool:
        return (self.path / f"{name}.csv").exists()

    def table(self, name: str) -> pd.DataFrame:
        table = self.read(f"{name}.csv", _parse_table)
        if name == "metrics" and not self.checksums_file.exists() and not self._has_all_scores(table):
            raise DamagedFileError(self.path / "metrics.csv")
        return table

    def plan(self) -> Plan:
        self.require_complete()
        return self.read(self.plan_file.name, Plan.decode)

    def weights(self, client: str | None = None) -> Tensor:
        """The weights of a client's personal model or, with no client, of the global model."""
        name = f"clients/{client}/personal.npy" if client else "model.npy"
        return self.read_weights(name, self.plan().recipe.size)

    def read_weights(self, name: str, size: int) -> Tensor:
        return self.read(name, lambda content: decode_weights(np.load(BytesIO(content)).tobytes(), size))

    def feeding(self, client: str) -> Feeding:
        return self.read(f"clients/{client}/feeding.json", Feeding.model_validate_json)

    def read(self, name: str, parse: Callable[[bytes], ContentT]) -> ContentT:
        """Reads a result file and verifies its checksum, so that damage is never taken for a result."""
        content = (self.path / name).read_bytes()
        checksum = self._checksums().get(name)
        try:
            if checksum in (None, sha256(content)):
                return parse(content)
        except (ValueError, KeyError, EOFError, LZMAError, FedloadError):
            pass
        raise DamagedFileError(self.path / name)

    def write_checksums(self) -> None:
        patterns = "*.csv", "model.npy", self.plan_file.name, "rounds.jsonl", "clients/*/*", "feeders/*/*"
        files = sorted(file for pattern in patterns for file in self.path.glob(pattern))
        checksums = {str(file.relative_to(self.path)): sha256(file.read_bytes()) for file in files}
        write_atomically(self.checksums_file, _CHECKSUMS.dump_json(checksums, indent=0))

    def user_files(self) -> UserFiles:
        return tuple(self.path.glob("*.py"))

    def require_client(self, client: str) -> None:
        if client not in (roles := self.complete_summary().roles):
            raise FedloadError(f"The run has no client {client!r}. It has {name_some(list(roles))}.")
        if not self.clients.exists():
            raise FedloadError("A pilot's clients keep their personal models and forecasts on their devices.")

    def forecasts(self, client: str) -> pd.DataFrame:
        return self.read(f"clients/{client}/forecasts.csv", _parse_forecasts).assign(unique_id=client)

    def feeder_forecasts(self, feeder: str) -> pd.DataFrame:
        return self.read(f"feeders/{feeder}/forecasts.csv", _parse_forecasts)

    def require_complete(self) -> None:
        self.complete_summary()

    def advice(self) -> str:
        """A sentence on how to go on with a run that is not complete."""
        summary = self.summary()
        if summary.status == "canceled":
            return "Its experiment.toml starts it afresh."
        if summary.status == "complete" or summary.can_resume is not False:
            return f"`fedload resume {self.path}` continues the run."
        return "This run would only stop again. Mend the cause, and start a new one."

    def require_unfinished(self) -> None:
        if (status := self.summary().status) in ("complete", "canceled"):
            raise FedloadError(f"{self.path} is {status} already.")

    def _checksums(self) -> dict[str, str]:
        try:
            return _parse_checksums(self.checksums_file.read_bytes())
        except FileNotFoundError:  # the run is not complete, or has format 1
            return {}
        except ValueError:
            raise DamagedFileError(
                self.checksums_file, "Restore it, or remove it to read the run unchecked."
            ) from None

    def _has_all_scores(self, metrics: pd.DataFrame) -> bool:
        """Detects a table that is cut at a line's end, which still parses. Format 1 has no checksums."""
        if metrics.empty or not {"client", "method", "rmse"} <= set(metrics):
            return False
        if metrics["rmse"].dtype.kind not in "fi" or metrics["client"].value_counts().nunique() > 1:
            return False
        scored = set(metrics["client"])
        others = [id for id in self.complete_summary().roles if spreadsheet_text(id) not in scored]
        return not self.clients.exists() or all(self.forecasts(id).empty for id in others)


@lru_cache(maxsize=1)  # A large fleet has thousands of files, and each is checked as it is read.
def _parse_checksums(content: bytes) -> dict[str, str]:
    return _CHECKSUMS.validate_json(content)


def _parse_table(content: bytes) -> pd.DataFrame:
    if not content.endswith(b"\n"):
        raise ValueError("The last line is cut short.")
    # In a table of forecasts, `feeder` is a method. In any other it holds the feeders' names.
    names = ["unique_id"] if content.startswith(b"unique_id") else ["client", "feeder", "run", "model"]
    ids = dict.fromkeys(names, str)
    return pd.read_csv(BytesIO(content), dtype=ids, keep_default_na=False, na_values=[""])


def _parse_forecasts(content: bytes) -> pd.DataFrame:
    table = _parse_table(content)
    # "S19" cuts off each stamp's Z. NumPy then parses the stamps several times faster than pandas would.
    stamps = {
        name: pd.to_datetime(np.array(table[name].tolist(), "S19").astype("datetime64[s]"), utc=True)
        for name in ("ds", "cutoff")
    }
    return table.assign(**stamps)


def new_run_folder(experiment: str) -> RunFolder:
    stem = f"runs/{Path(experiment).stem}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return RunFolder(next(path for path in paths if not path.exists()))
