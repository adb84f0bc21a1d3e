"""A run on disk. docs/runs.md describes each file."""

import json
import shutil
import tomllib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from fedload.errors import FedloadError, name_some
from fedload.experiment.loading import load_experiment
from fedload.experiment.schema import Experiment
from fedload.files import exclusive, is_locked, spreadsheet_text, write_atomically
from fedload.user_code import UserFiles
from fedload.wire.operator import RoundLog
from fedload.wire.plan import Plan

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        folder = cls(path)
        try:
            found = folder.summary()["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise FedloadError(f"{path} is not a run folder: it has no readable summary.json.") from None
        if found != FORMAT:
            raise FedloadError(f"{path} has format {found}; this fedload reads {FORMAT}. Upgrade it.")
        return folder

    def require_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            holds = "another run" if (self.path / "summary.json").exists() else "other content"
            raise FedloadError(f"{self.path} holds {holds}. Choose another output folder.")

    def create(self, experiment: Experiment, user_files: UserFiles = (), **summary: Any) -> None:
        self.require_unused()
        self.logs.mkdir(parents=True)  # fails if another run claimed the folder meanwhile
        for file in user_files:  # beside the settings that name it, so that they still repeat the run
            (self.path / file.name).write_bytes(file.read_bytes())
        self.experiment_file.write_text(
            tomli_w.dumps(experiment.model_dump(exclude_none=True)), encoding="utf-8"
        )
        (self.path / "rounds.jsonl").touch()
        self._write_summary({"format": FORMAT, "status": "running", **summary})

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
    def state(self) -> Path:
        """The server's store and the clients' storage, on a local back end, until the run is complete."""
        return self.path / "state"

    @property
    def server_state(self) -> Path:
        return self.state / "server"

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
    def clients(self) -> Path:
        return self.path / "clients"

    def writing(self, patience: float = 1) -> AbstractContextManager[None]:
        return exclusive(self.logs, f"Another command is running {self.path}.", patience)

    def has_writer(self) -> bool:
        return self.logs.exists() and is_locked(self.logs)

    def drop_state(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)

    def experiment(self) -> Experiment:
        return load_experiment(str(self.experiment_file))

    def settings(self) -> dict[str, Any]:
        """As written, with no path resolved."""
        return tomllib.loads(self.experiment_file.read_text(encoding="utf-8"))

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.path / "summary.json").read_bytes()))

    def update_summary(self, **fields: Any) -> None:
        """None removes a field."""
        self._write_summary(
            {key: value for key, value in (self.summary() | fields).items() if value is not None}
        )

    def add_round(self, round: RoundLog) -> None:
        with (self.path / "rounds.jsonl").open("ab") as file:
            file.write(round.encode() + b"\n")
        with (self.logs / "rounds.log").open("a", encoding="utf-8") as file:
            file.write(f"{round}\n")

    def rounds(self) -> list[RoundLog]:
        *lines, _unfinished = (self.path / "rounds.jsonl").read_bytes().split(b"\n")
        return [RoundLog.model_validate_json(line) for line in lines]

    def mend_rounds(self) -> int:
        """Both logs with the whole lines that a kill left, and how many those are."""
        rounds = self.rounds()
        write_atomically(self.path / "rounds.jsonl", b"".join(round.encode() + b"\n" for round in rounds))
        write_atomically(self.logs / "rounds.log", "".join(f"{round}\n" for round in rounds).encode())
        return len(rounds)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        safe = table.assign(
            **{name: table[name].map(spreadsheet_text) for name in ("client", "feature") if name in table}
        )
        write_atomically(self.path / f"{name}.csv", safe.to_csv(index=False).encode())

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_csv(
            self.path / f"{name}.csv", dtype={"client": str}, keep_default_na=False, na_values=[""]
        )

    def plan(self) -> Plan:
        self.require_complete()
        return Plan.decode(self.plan_file.read_bytes())

    def user_files(self) -> UserFiles:
        return tuple(self.path.glob("*.py"))

    def client_folder(self, client: str) -> Path:
        self.require_complete()
        if client not in (roles := self.summary()["roles"]):
            raise FedloadError(f"The run has no client {client!r}. It has {name_some(list(roles))}.")
        if not self.clients.exists():
            raise FedloadError("A pilot's clients keep their personal models and forecasts on their devices.")
        return self.clients / client

    def forecasts(self, client: str) -> pd.DataFrame:
        table = pd.read_csv(
            self.clients / client / "forecasts.csv", dtype={"unique_id": str}, keep_default_na=False
        )
        # Without their Z, which NumPy parses several times faster than pandas does with it.
        stamps = {
            name: pd.to_datetime(np.array(table[name].tolist(), "S19").astype("datetime64[s]"), utc=True)
            for name in ("ds", "cutoff")
        }
        return table.assign(unique_id=client, **stamps)

    def require_complete(self) -> None:
        if (status := self.summary()["status"]) != "complete":
            raise FedloadError(
                f"{self.path} is not a complete run: it is {status}."
                + " `fedload resume` continues it." * (status != "canceled")
            )

    def require_unfinished(self) -> None:
        if (status := self.summary()["status"]) in ("complete", "canceled"):
            raise FedloadError(f"{self.path} is {status} already.")

    def _write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.path / "summary.json", json.dumps(summary, indent=2).encode() + b"\n")


def new_run_folder(experiment: str) -> RunFolder:
    stem = f"runs/{Path(experiment).stem}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return RunFolder(next(path for path in paths if not path.exists()))
