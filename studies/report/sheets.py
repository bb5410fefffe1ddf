"""A table of the report, and its forms for other programs: CSV, Markdown and LaTeX."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from gazerig.common.csv_file import to_csv
from gazerig.studies.metrics import number
from gazerig.studies.statistics import Estimate

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or, after a row's end, it would be read as an option
    "*": "{*}",
    "-": "{-}",
    "−": "$-$",
    "–": "--",
    "°": r"$^\circ$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "±": r"$\pm$",
}


class Reading(NamedTuple):
    """A cell that holds a figure."""

    metric: str
    estimate: Estimate
    sign: str = ""
    """`+` for a difference, which gets the digits to show on which side of 0 each end lies."""

    @property
    def step(self) -> float:
        return min(map(abs, self.estimate)) if self.sign else math.nan

    @property
    def value(self) -> str:
        return number(self.metric, self.estimate.value, self.sign, self.step)

    @property
    def interval(self) -> str:
        ends = (number(self.metric, end, self.sign, self.step) for end in self.estimate[1:])
        return "" if math.isnan(self.estimate.low) else " to ".join(ends)

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


@dataclass(frozen=True)
class Sheet:
    name: str
    """Of its files."""
    title: str
    headings: list[str]
    rows: list[list[str | Reading]]

    @property
    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=True)
        return [
            any(isinstance(cell, Reading) or re.fullmatch(r"[-−+]?[\d.,]+%?", cell) for cell in c)
            and n > 0
            for n, c in enumerate(columns)
        ]

    @property
    def caption(self) -> str:
        has_intervals = any(isinstance(c, Reading) and c.interval for row in self.rows for c in row)
        return f"{self.title}. Brackets hold 95% intervals." if has_intervals else self.title

    def csv(self) -> str:
        """A figure is a plain number, and its interval's ends get columns of their own."""
        columns: dict[str, pd.Series] = {}
        for heading, cells in zip(self.headings, zip(*self.rows, strict=True), strict=True):
            if not any(isinstance(cell, Reading) for cell in cells):
                is_count = all(re.fullmatch(r"[\d,]+", str(cell)) for cell in cells) and bool(
                    columns
                )
                columns[heading] = (
                    pd.Series(cells).str.replace(",", "") if is_count else pd.Series(cells)
                )
                continue
            ends = [c.estimate if isinstance(c, Reading) else Estimate(math.nan) for c in cells]
            parts = pd.DataFrame(ends, columns=[heading, f"{heading} low", f"{heading} high"])
            columns |= {str(n): c for n, c in parts.items() if n == heading or c.notna().any()}
        return to_csv(pd.DataFrame(columns), "%.6g")

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return f"| {' | '.join(cells)} |\n"

        rows = [
            [_markdown(str(cell)) for cell in row]
            for row in [list[str | Reading](self.headings), *self.rows]
        ]
        rule = line(["--:" if numeric else "---" for numeric in self.numeric])
        return f"{_markdown(self.caption)}\n\n{line(rows[0])}{rule}{''.join(map(line, rows[1:]))}"

    def latex(self) -> str:
        rows = [
            " & ".join(map(_latex_cell, row)) + r" \\"
            for row in [list[str | Reading](self.headings), *self.rows]
        ]
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.caption)}}}"]
        lines += [rf"\label{{tab:{self.name}}}", r"\scriptsize\setlength{\tabcolsep}{3pt}"]
        lines += [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            rows[0],
            r"\hline",
            *rows[1:],
            r"\hline",
        ]
        return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def _latex_cell(cell: str | Reading) -> str:
    """An interval or a unit goes on a second line, so that the table fits a page."""
    above, bracket, below = _latex(str(cell)).rpartition(" (")
    if not bracket:
        return below
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{above}\\({below}\end{{tabular}}"


def _latex(text: str) -> str:
    return _one_line(text).translate(str.maketrans(LATEX))


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
