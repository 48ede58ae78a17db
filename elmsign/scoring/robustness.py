"""`eval --robustness`: the accuracy on corrupted copies of the test pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.errors import DataError, UsageError
from elmsign.features.corruptions import CORRUPTIONS, SEVERITIES, squares
from elmsign.files import read_json, write_csv, write_json
from elmsign.machine import in_parallel
from elmsign.model import Model
from elmsign.progress import bar
from elmsign.records import Stored
from elmsign.scoring import plots
from elmsign.scoring.records import Metrics

FORMAT_VERSION = 1
NAME, CLEAN = "robustness", "none"
_BATCH, _BLOCK = 1024, 16


class Robustness(Stored):
    rows: int
    clean: float
    accuracies: dict[str, Annotated[list[float], Field(min_length=5, max_length=5)]]
    """By corruption, then by severity."""

    def mean(self, like_jitter: bool) -> float:
        kinds = (k for k, kind in CORRUPTIONS.items() if kind.like_jitter == like_jitter)
        return float(np.mean([self.accuracies[name] for name in kinds]))

    @property
    def summary(self) -> str:
        return (
            f"On {self.rows:,} pictures: {self.clean:.1%} as they are, {self.mean(True):.1%} under "
            f"the kinds that the jitter resembles, {self.mean(False):.1%} under the others."
        )

    @property
    def lines(self) -> list[tuple[str, list[float]]]:
        """Each kind's title, and its accuracies."""
        return [
            (name.replace("_", " ") + "*" * CORRUPTIONS[name].like_jitter, values)
            for name, values in self.accuracies.items()
        ]

    @property
    def table(self) -> list[list[str]]:
        lines = ([name, *(f"{100 * v:.1f}" for v in values)] for name, values in self.lines)
        return [["Accuracy (%) at severity", *map(str, SEVERITIES)], *lines]

    def write(self, folder: Path, about: Metrics) -> None:
        lines = [(k, s, v[s - 1]) for k, v in self.accuracies.items() for s in SEVERITIES]
        header = ("corruption", "severity", "accuracy")
        write_csv(folder / f"{NAME}.csv", [header, (CLEAN, 0, self.clean), *lines])
        with plots.styled():
            title = plots.shortened(about.dataset) + about.mark
            plots.save(self.figure(title), folder / NAME)
        record = _Record(
            format_version=FORMAT_VERSION,
            model_fingerprint=about.model_fingerprint,
            test_fingerprint=about.test_fingerprint,
            **vars(self),
        )
        write_json(folder / f"{NAME}.json", record.plain())

    def figure(self, title: str) -> Any:
        figure = plots.new_figure(10, 5.2)
        grid = figure.subplots(3, 6, sharex=True, sharey=True).ravel()
        for axes, (name, values) in zip(grid, self.lines, strict=False):
            colour, shares = plots.COLOURS["*" in name], 100 * np.r_[self.clean, values]
            axes.plot(shares, "o-", color=colour, markersize=4, clip_on=False)
            axes.set(xticks=[0, *SEVERITIES], ylim=(0, 100))
            axes.set_title(name, fontsize="medium", pad=8)
        grid[-1].set_axis_off()
        grid[-1].text(0, 50, "* The jitter of\ntraining resembles\nthis kind.", va="center")
        figure.suptitle(f"{self.rows:,} pictures of {title}")
        figure.supxlabel("Severity", fontsize="medium")
        figure.supylabel("Accuracy (%)", fontsize="medium")
        return figure


class _Record(Robustness):
    format_version: int
    model_fingerprint: str
    test_fingerprint: str


def sample(rows: Rows, most: int) -> Rows:
    return rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:most]))


def corrupted(rows: Rows) -> Iterator[tuple[str, int, Array, Array]]:
    """Batches with their corruption, severity and labels. Every model gets the same pictures."""
    for start in range(0, len(rows), _BATCH):
        batch = rows.take(slice(start, start + _BATCH))
        yield CLEAN, 0, (pictures := batch.read()), batch.labels
        pictures = squares(pictures)
        for name, severity in ((name, s) for name in CORRUPTIONS for s in SEVERITIES):
            yield name, severity, _changed(pictures, name, severity, start), batch.labels


def _changed(pictures: Array, name: str, severity: int, start: int) -> Array:
    def block(part: slice) -> Array:
        rng = np.random.default_rng([start + part.start, *name.encode()])
        return CORRUPTIONS[name](pictures[part], severity, rng)

    return np.concatenate(in_parallel(block, len(pictures), _BLOCK))


def measure(model: Model, rows: Rows, most: int) -> Robustness:
    """On a seeded sample of at most `most` rows, whose labels count the model's classes."""
    if model.kind != "images" or not model.class_ids:
        raise UsageError(
            "--robustness corrupts pictures, and needs a run that classifies them. "
            "Train on gtsrb-images or on image folders, or leave it out."
        )
    rows = sample(rows, most)
    right = {name: np.zeros(6) for name in (CLEAN, *CORRUPTIONS)}
    with bar(NAME, len(rows) * (1 + len(CORRUPTIONS) * len(SEVERITIES)), "images") as progress:
        for name, severity, pictures, labels in corrupted(rows):
            outputs = model.outputs(pictures.__getitem__, len(pictures))
            right[name][severity] += np.sum(outputs.argmax(axis=1) == labels)
            progress.update(len(pictures))
    shares = {name: (counts / len(rows)).tolist() for name, counts in right.items()}
    clean = shares.pop(CLEAN)[0]
    return Robustness(rows=len(rows), clean=clean, accuracies={k: v[1:] for k, v in shares.items()})


def stored(folder: Path, about: Metrics) -> Robustness | None:
    """What `write` left, if it is about the same model and rows."""
    path, fix = folder / f"{NAME}.json", "Run elmsign eval --robustness again."
    if not path.exists():
        return None
    record = _Record.checked(read_json(path, FORMAT_VERSION, fix), path, fix)
    if record.accuracies.keys() != CORRUPTIONS.keys():
        raise DataError(f"{path} is damaged (it lists other corruptions). {fix}")
    theirs = record.model_fingerprint, record.test_fingerprint
    return record if theirs == (about.model_fingerprint, about.test_fingerprint) else None
