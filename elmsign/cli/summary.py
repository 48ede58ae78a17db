"""An evaluation as a few lines for the terminal."""

from textwrap import wrap
from typing import Any

from elmsign.datasets.rows import marks
from elmsign.progress import printable
from elmsign.scoring.evaluate import Evaluation
from elmsign.scoring.groups import intervals_text
from elmsign.scoring.metrics import Scores

LISTED = 3


def describe(result: Evaluation) -> str:
    m, seen = result.metrics, result.metrics.get("seen_rows")
    on = m["scored_on"]
    rows = "test rows" if on == "test" else f"rows in {on}" if on.startswith("fold ") else "rows"
    sections = {
        "Run": [m["run"] + (f", fitted by {m['engine']}" if m["engine"] else "")],
        "Data": [f"{m['test_rows']:,} {rows} of {m['dataset']}" + marks(m["origin"], m["note"])],
        "Seen": [
            f"{seen:,} of them ({seen / m['test_rows']:.1%}) are rows that the model was trained on"
        ]
        if seen
        else ["unknown: this older run cannot tell which rows it was trained on"]
        * (seen is None and bool(m["engine"])),
        **_figures(m, result.scores),
        "Robustness": wrap(result.robustness.summary, 84) if result.robustness else [],
        "Files": [str(result.folder)],
    }
    return "\n".join(
        f"{'' if number else title:12}{printable(line)}"
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    )


def _figures(m: dict[str, Any], scores: Any) -> dict[str, list[str]]:
    if m["task"] == "detection":
        from elmsign.scoring.detection import summary

        return summary(m)
    return _regression(m) if m["task"] == "regression" else _classification(m, scores)


def _regression(m: dict[str, Any]) -> dict[str, list[str]]:
    form = "RMSE {rmse:,.6g}, MAE {mae:,.6g}, R² {r2:.4g}".format
    each = [f"{name}: {form(**own)}" for name, own in m["targets"].items()]
    return {"Error": [f"mean: {form(**m)}"] * (len(each) > 1) + each + wrap(intervals_text(m), 84)}


def _classification(m: dict[str, Any], scores: Scores) -> dict[str, list[str]]:
    names = [
        name if name == str(i) else f"{name} [{i}]"
        for i, name in zip(scores.class_ids, scores.class_names, strict=True)
    ]
    weakest = sorted(scores.class_accuracy.items(), key=lambda item: item[1])[:LISTED]
    return {
        "Accuracy": [f"{m['accuracy']:.2%}", *wrap(intervals_text(m), 84)],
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
    }
