"""An evaluation as a few lines for the terminal."""

from textwrap import wrap

from elmsign.progress import printable
from elmsign.scoring.records import Evaluation, Metrics
from elmsign.task import task_named


def describe(result: Evaluation) -> str:
    m, on = result.record, result.record.scored_on
    rows = "test rows" if on == "test" else f"rows in {on}" if m.own_rows else "rows"
    sections = {
        "Run": [m.run + (f", fitted by {m.engine}" if m.engine else "")],
        "Data": [f"{m.test_rows:,} {rows} of {m.dataset}{m.mark}"],
        "Seen": _seen(m),
        "Warning": wrap(m.warning, 84, break_long_words=False, break_on_hyphens=False),
        **task_named(m.task).summary(m, result.scores),
        "Robustness": wrap(result.robustness.summary, 84) if result.robustness else [],
        "Files": [str(result.folder)],
    }
    return "\n".join(
        f"{'' if number else title:12}{printable(line)}"
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    )


def _seen(m: Metrics) -> list[str]:
    if m.seen_rows:
        share = m.seen_rows / m.test_rows
        return [
            f"{m.seen_rows:,} of them ({share:.1%}): copies of training rows, or in their groups"
        ]
    if m.seen_rows is None and m.engine:
        return ["unknown: this older run cannot tell which rows it was trained on"]
    return []
