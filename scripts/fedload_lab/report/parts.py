"""What a report is made of. A table or a figure has a name, which is also its file's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

import pandas as pd

from fedload.evaluation.differences import Difference
from fedload.files import spreadsheet_text

Format: TypeAlias = Callable[[Any], str]

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    # LaTeX would read [ or * at the start of a row as part of the line break before it.
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
)


def percent(share: float) -> str:
    return f"{share:,.1%}"


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    values: pd.DataFrame
    formats: Mapping[str, Format] = field(default_factory=dict)  # a formatter for each column of numbers
    is_sortable: bool = False

    @property
    def rows(self) -> list[list[str]]:
        formats = [self.formats.get(name, str) for name in self.values.columns]
        return [
            ["" if pd.isna(value) else show(value) for show, value in zip(formats, row, strict=True)]
            for row in self.values.itertuples(index=False)
        ]

    def as_csv(self) -> str:
        texts = {
            name: self.values[name].map(spreadsheet_text)
            for name in self.values.columns
            if name not in self.formats
        }
        return self.values.assign(**texts).to_csv(index=False, float_format="%.7g")

    def as_latex(self) -> str:
        """The table as LaTeX, for the booktabs package."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in [list(self.values.columns), *self.rows]
        )
        columns = "".join("r" if name in self.formats else "l" for name in self.values)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])


class Figure(NamedTuple):
    name: str
    caption: str
    svg: bytes
    narrow_svg: bytes  # the same figure, laid out for a phone
    pdf: bytes


class Tile(NamedTuple):
    value: str
    meaning: str

    @classmethod
    def comparing(cls, difference: Difference, rival: str) -> Self:
        return cls(difference.headline(), f"{'with' if difference.is_tie else 'than'} {rival}")


class Section(NamedTuple):
    title: str
    text: list[str]
    exhibits: list[Table | Figure] = []
    tiles: list[Tile] = []
    listing: str = ""
    shows_readings: bool = False
    facts: dict[str, str] = {}
    worst_days: bytes = b""  # what `worst_days.py` packs
