"""Tables as LaTeX that needs no package, in which users' text stays text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

LONG_NOTE = 90
"""A longer one is wrapped."""
_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "²": "$^2$",
    "χ": r"$\chi$",
}
# A line that begins with [ or * would be read as an argument of the \\ before it.
_ESCAPES = str.maketrans(
    _WORDS | {c: f"\\{c}" for c in "&%$#_{}"} | {c: f"{{{c}}}" for c in "[*`"},
)


class Bold(str):
    """A cell that stands out."""


class Table(NamedTuple):
    lines: list[list[str]]
    """The header comes first."""
    note: str


def escaped(text: str) -> str:
    plain = "".join(c if c.isprintable() else " " for c in text)
    return "{}".join(part.translate(_ESCAPES) for part in re.split("(?<=-)(?=-)", plain))


def tabular(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        texts = (rf"\textbf{{{escaped(c)}}}" if isinstance(c, Bold) else escaped(c) for c in cells)
        return " & ".join(texts) + r" \\"

    header, *rows = table.lines
    column = r"p{0.9\linewidth}" if len(table.note) > LONG_NOTE else "l"
    note = rf"\multicolumn{{{len(header)}}}{{{column}}}{{\footnotesize {escaped(table.note)}}}"
    start = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    body = [r"\hline", line(header), r"\hline", *map(line, rows), r"\hline"]
    return "\n".join([start, *body, note, r"\end{tabular}", ""])
