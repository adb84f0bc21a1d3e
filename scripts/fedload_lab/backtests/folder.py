"""A backtest on disk. docs/daily.md describes each file."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from fedload.basics import Document
from fedload.errors import DamagedFileError, FedloadError
from fedload.files import write_atomically
from fedload_lab.runs.folder import RunFolder

FORMAT = 1
SUMMARY_FILE = "backtest.json"


class BacktestSummary(Document):
    format: int = FORMAT
    id: str
    status: Literal["running", "complete"] = "running"
    inputs_sha256: str
    retrain: str
    start: date
    final_day: date
    timezone: str
    unit: str
    clients: int


@dataclass(frozen=True)
class BacktestFolder:
    """It has a run folder's settings, tables, logs and state, and a summary of its own."""

    files: RunFolder

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """None if the folder holds no backtest."""
        return cls(RunFolder(path)) if (path / SUMMARY_FILE).is_file() else None

    @property
    def path(self) -> Path:
        return self.files.path

    @property
    def first_model(self) -> Path:
        """The first training's models, against which retraining is measured."""
        return self.files.state / "first"

    def summary(self) -> BacktestSummary:
        content = (file := self.path / SUMMARY_FILE).read_bytes()
        try:
            if (found := json.loads(content)["format"]) > FORMAT:
                raise FedloadError(
                    f"{self.path} has format {found}; this fedload reads up to {FORMAT}. Upgrade it."
                )
            return BacktestSummary.model_validate_json(content)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise DamagedFileError(file) from None

    def complete_summary(self) -> BacktestSummary:
        if (summary := self.summary()).status != "complete":
            raise FedloadError(f"{self.path} is not complete. `fedload resume {self.path}` continues it.")
        return summary

    def write_summary(self, summary: BacktestSummary) -> None:
        write_atomically(self.path / SUMMARY_FILE, summary.model_dump_json(indent=2).encode() + b"\n")
