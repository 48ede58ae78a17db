"""An evaluation as a few lines for the terminal."""

from typing import Any

from elmsign.datasets.rows import marks
from elmsign.scoring.evaluate import Evaluation

LISTED = 3


def printable(text: str) -> str:
    """Users' names may hold control characters, which a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def describe(result: Evaluation) -> str:
    m, scores = result.metrics, result.scores
    low, high = m["accuracy_interval"]
    on = m["scored_on"]
    rows = "test rows" if on == "test" else f"rows in {on}" if on.startswith("fold ") else "rows"
    names = [
        name if name == str(i) else f"{name} [{i}]"
        for i, name in zip(scores.class_ids, scores.class_names, strict=True)
    ]
    weakest = sorted(scores.class_accuracy.items(), key=lambda item: item[1])[:LISTED]
    caveat = ["The interval assumes independent rows."]
    if not m["independent_rows"]:
        caveat = [
            "The interval assumes independent rows. Frames of one sign, like any rows",
            "of one group, are near copies, so the real uncertainty is larger.",
        ]
    sections = {
        "Run": [m["run"] + (f", fitted by {m['engine']}" if m["engine"] else "")],
        "Data": [f"{m['test_rows']:,} {rows} of {m['dataset']}" + marks(m["origin"], m["note"])],
        "Accuracy": [
            f"{m['accuracy']:.2%}, 95% interval {low:.2%} to {high:.2%}",
            *caveat,
        ],
        "Published": [f"{value:.2%}  {name}" for name, value in m["published"].items()],
        "By class": [
            f"balanced accuracy {m['balanced_accuracy']:.2%}, macro F1 {m['macro_f1']:.2%}"
        ],
        "Weakest": [
            f"{value:6.2%}  {names[c]}, {scores.correct[c]} of {scores.support[c]}"
            for c, value in weakest
            if value < 1
        ],
        "Confusions": [
            f"{count:5}×  {names[true]} read as {names[said]}"
            for true, said, count in scores.commonest_confusions(LISTED)
        ],
        "Files": [str(result.folder)],
    }
    return "\n".join(
        f"{'' if number else title:12}{printable(line)}"
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    )


def describe_gate(gate: dict[str, Any]) -> str:
    subject = {
        "min_accuracy": "the accuracy",
        "min_class_accuracy": f"the accuracy of class {gate.get('weakest_class')}",
        "max_drop": "the drop from the baseline",
    }[gate["gate"]]
    return printable(
        f"Gate {'passed' if gate['passed'] else 'FAILED'}: {subject} is {gate['value']:.3%}, "
        f"and --{gate['gate'].replace('_', '-')} is {gate['limit']:.3%}."
    )
