"""summary.md."""

import re

from elmsign.scoring.latex import Bold
from elmsign.sweeps.account import Account, Lines


def escaped(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word means nothing to it."""
    special = r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])"
    plain = re.sub(special, r"\\\g<0>", " ".join(text.split()))
    return f"**{plain}**" if isinstance(text, Bold) else plain


def summary_text(account: Account) -> str:
    blocks = ["# Sweep", escaped(account.settings), account.legend]
    for part in sorted(account.parts, key=lambda part: not part.leads):
        blocks += [f"## {escaped(part.title)}", escaped(" ".join(part.verdict))]
        blocks += [*map(escaped, map(Bold, part.warnings)), escaped(part.note)]
        for heading, lines in part.tables.items():
            blocks += [heading and f"### {escaped(heading)}", _table(lines)]
        blocks += [f"![{name}]({name}.png)" for name in part.plots]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(lines: Lines) -> str:
    header, *rows = ([*map(escaped, line)] for line in lines)
    rules = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rules, *rows))
