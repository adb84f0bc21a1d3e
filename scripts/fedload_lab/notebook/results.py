"""A complete run or sweep, as DataFrames and as HTML for a notebook."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from fedload.errors import FedloadError
from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.comparison import Comparison, compare_runs, gather_scores
from fedload_lab.sweeps.costs import gather_rounds
from fedload_lab.sweeps.folder import Focus, complete_runs
from fedload_lab.sweeps.grid import Cell


@dataclass(frozen=True, repr=False)
class Results:
    """A complete run. docs/runs.md describes each table."""

    folder: RunFolder

    @property
    def summary(self) -> dict[str, Any]:
        return self.folder.complete_summary().model_dump(mode="json", exclude_none=True)

    @property
    def metrics(self) -> pd.DataFrame:
        return self.folder.table("metrics")

    @property
    def validation(self) -> pd.DataFrame:
        return self.folder.table("validation")

    @property
    def rounds(self) -> pd.DataFrame:
        return pd.DataFrame(round.model_dump(exclude={"by_client"}) for round in self.folder.rounds())

    @property
    def forecasts(self) -> pd.DataFrame:
        tables = (self.folder.forecasts(client) for client in self.summary["roles"])
        return pd.concat([table for table in tables if not table.empty], ignore_index=True)

    def table(self, name: str) -> pd.DataFrame:
        """Another table of the run, by name: `leads`, `feeder` or `traffic`."""
        return self.folder.table(name)

    def __repr__(self) -> str:
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        from fedload_lab.report.snippets import run_snippet  # This import takes half a second.

        return _paragraphs(self._sentences()) + run_snippet(self.folder)

    def _sentences(self) -> list[str]:
        summary = self.folder.complete_summary()
        verdict = Verdict([self.folder]).sentences() if summary.has_client_scores else []
        return [
            f"The run in {self.folder.path}, with {len(summary.roles):,} clients.",
            *verdict,
            *caveats(self.folder),
        ]


@dataclass(frozen=True, repr=False)
class SweepResults:
    """A complete sweep. Each table has a column `setting`."""

    path: Path
    cells: tuple[Cell, ...]
    folders: tuple[RunFolder, ...]
    focus: Focus

    @classmethod
    def open(cls, path: Path) -> "SweepResults":
        folders, focus = complete_runs(path)
        # The rounds are listed in the order of the runs, and name each one's setting.
        listed = pd.read_csv(path / "rounds.csv", dtype={"setting": str}, keep_default_na=False).query(
            "round == 1"
        )
        if len(listed) != len(folders):
            raise FedloadError(f"{path} is not complete. The sweep's own command continues it.")
        cells = (
            Cell(focus.names.get(folder.path.name, setting), folder.experiment())
            for setting, folder in zip(listed["setting"], folders, strict=True)
        )
        return cls(path, tuple(cells), tuple(folders), focus)

    @property
    def runs(self) -> dict[tuple[str, int], Results]:
        """Each run by its setting and seed."""
        return {
            (cell.setting, cell.experiment.seed): Results(folder)
            for cell, folder in zip(self.cells, self.folders, strict=True)
        }

    @property
    def comparison(self) -> pd.DataFrame:
        return self._compared().table

    @property
    def metrics(self) -> pd.DataFrame:
        return gather_scores(self.cells, self.folders, "metrics").drop(columns=["task", "period", "readings"])

    @property
    def rounds(self) -> pd.DataFrame:
        return gather_rounds(self.cells, self.folders)

    def latex(self) -> str:
        """Each method's mean and standard deviation over seeds, for the booktabs package."""
        from fedload_lab.report.seeds_table import seeds_table

        return seeds_table(self._compared()).as_latex()

    def __repr__(self) -> str:
        return "\n".join(self._sentences(self._compared()))

    def _repr_html_(self) -> str:
        from fedload_lab.report.snippets import sweep_snippet

        comparison = self._compared()
        return _paragraphs(self._sentences(comparison)) + sweep_snippet(self.cells, self.folders, comparison)

    def _compared(self) -> Comparison:
        return compare_runs(self.cells, self.folders, self.focus)

    def _sentences(self, comparison: Comparison) -> list[str]:
        return [f"The sweep in {self.path}, with {len(self.folders):,} runs.", *comparison.ranking]


def _paragraphs(sentences: list[str]) -> str:
    return f"<p><b>{escape(sentences[0])}</b></p><p>{escape(' '.join(sentences[1:]))}</p>"
