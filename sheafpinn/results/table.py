"""One table, written as CSV, Markdown and LaTeX. Text stays text in all three."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sheafpinn.atomic import write_text
from sheafpinn.results.latex import Bold, latex_floats
from sheafpinn.results.records import OVERLAP_NOTE, Tuning


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    data: pd.DataFrame  # unrounded values, for the CSV
    display: pd.DataFrame  # cells as people read them, for Markdown and LaTeX
    notes: Sequence[str] = ()
    rule: int | None = None  # LaTeX draws a line after this many rows
    below: "Table | None" = None  # shown after this one, in the same files

    def write(self, output_dir: Path) -> Path:
        """Write tables/NAME.{csv,md,tex} and return the Markdown file's path."""
        folder = output_dir / "tables"
        write_text(folder / f"{self.name}.csv", to_csv(self.data))
        write_text(folder / f"{self.name}.tex", self.latex())
        write_text(folder / f"{self.name}.md", self.markdown())
        return folder / f"{self.name}.md"

    def markdown(self) -> str:
        rows = [[_markdown(cell) for cell in row] for row in self._cells()]
        rows.insert(1, ["---"] * len(rows[0]))
        body = "\n".join("| " + " | ".join(row) + " |" for row in rows)
        paragraphs = [f"# {_markdown(self.title)}", body, *map(_markdown, self._notes())]
        return (
            "\n\n".join(paragraphs) + "\n" + (f"\n#{self.below.markdown()}" if self.below else "")
        )

    def latex(self) -> str:
        floats = (
            latex_floats(each.title, each._cells(), each._notes(), each.rule)
            for each in filter(None, (self, self.below))
        )
        return "% Needs \\usepackage{booktabs,graphicx}.\n" + "".join(floats)

    def _notes(self) -> list[str]:
        texts = [*self.notes, *(str(cell) for row in self._cells() for cell in row)]
        mentions_overlap = any(Tuning.OVERLAPPING in each for each in texts)
        return [*self.notes, OVERLAP_NOTE] if mentions_overlap else [*self.notes]

    def _cells(self) -> list[list[str | Bold]]:
        rows = [self.display.columns, *self.display.to_numpy(object, na_value="")]
        return [[cell if isinstance(cell, Bold) else str(cell) for cell in row] for row in rows]


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which a spreadsheet runs no cell: text that looks like a formula gains a leading '."""
    safe = frame.rename(columns=_defuse)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_defuse)
    text = safe.to_csv(index=False, lineterminator="\n")
    if re.search(r"[;\t\r]", text):
        # Unquoted, some spreadsheets start a new cell at these, and that could be a formula.
        return safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text


def _defuse(cell: object) -> object:
    if not isinstance(cell, str) or re.fullmatch(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?|[+-]", cell):
        return cell
    return "'" + cell if re.match(r"[\t\r]|\s*[=+\-@]", cell) else cell


def _markdown(text: str | Bold) -> str:
    if isinstance(text, Bold):
        return f"**{_markdown(text.text)}**"
    # An underscore inside a word is not emphasis, and names like pinn_afm stay legible.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda match: "\\" + match[0], " ".join(text.split()))
