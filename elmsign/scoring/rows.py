"""The evaluation of a task with one answer a row."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import checked_rows
from elmsign.config.schema import Config
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Origin, Rows, origin_of, with_outside
from elmsign.errors import UsageError
from elmsign.machine import threads, using_threads
from elmsign.model import Model
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.data import Scored, Shelf, open_other, reopen_data, seen_by
from elmsign.runs.fingerprints import fingerprints
from elmsign.runs.job import Job, Order
from elmsign.runs.row_job import prepare_rows
from elmsign.runs.seen import GROUP
from elmsign.scoring import published
from elmsign.scoring.groups import groups_of
from elmsign.scoring.records import Evaluation
from elmsign.scoring.request import Request
from elmsign.scoring.result_files import Content
from elmsign.task import RowTask


@dataclass(frozen=True)
class Answers:
    """What a model said about some rows."""

    scores: Any
    columns: dict[str, Array] = field(default_factory=dict)
    """Further ones for predictions.csv."""
    figures: dict[str, float | None] = field(default_factory=dict)
    """Those that the scores alone do not give."""


def scored_rows(
    run: runs.Run, model: Model, data_dir: Path | Shelf, other: str | None = None
) -> Scored:
    """The run's own test rows or fold, or those of another data set."""
    shelf = data_dir if isinstance(data_dir, Shelf) else Shelf(data_dir)
    if other:
        return open_other(run.config, shelf, other, model.schema)
    return reopen_data(run, model, shelf).scored()


class ScoredByRow(RowTask):
    """The steps that classes and numbers share."""

    @abstractmethod
    def answers(self, model: Model, rows: Rows, scored: Scored) -> Answers: ...

    @abstractmethod
    def interval(self, scores: Any, groups: Array) -> tuple[float, float] | None:
        """Of the headline, over test sets that are drawn from whole groups."""

    def checked(self, config: Config) -> Config:
        return checked_rows(config)

    def prepare(self, order: Order) -> Job:
        return prepare_rows(order)

    def score_run(self, request: Request) -> Evaluation:
        run, shelf = request.run, Shelf(request.data_dir)
        assert run
        if request.classifier or request.class_map:
            raise UsageError(
                f"{run.folder} is not a detector, which --classifier and --class-map are for."
            )
        model = run.model()
        scored = scored_rows(run, model, shelf, request.other)
        if request.allow_new_classes:
            scored = replace(scored, new_classes="errors")
        rows = scored.for_model(model.schema, model.inputs)
        about = self.about(scored, model.origin, run.config)
        trained = seen_by(run, model, shelf, anew=model.kind == "table")
        seen = trained.count(marks := shelf.digests(rows))
        request.gates.check_seen(seen, len(rows))
        if (trained.count(marks[:, :GROUP]) or 0) >= min(len(rows), run.record.train_rows):
            log.warning(
                "%s is the run's training data, so the result is no test.", about["dataset"]
            )
            about["note"] = with_outside("includes the training rows", vars(run.config))
        about |= {
            "run": str(run.folder),
            "engine": run.record.engine,
            "model_fingerprint": run.fingerprint,
            "seen_rows": seen,
        }
        with using_threads(min(run.config.threads or threads(), threads())):
            stressed = None
            if request.robustness:
                from elmsign.scoring.robustness import measure

                stressed = measure(model, rows, request.robustness)
            result = self.finish(request, scored, self.answers(model, rows, scored), about)
        if stressed:
            with runs.locked(request.folder, wait=True):
                stressed.write(request.folder, result.record)
        return replace(result, robustness=stressed)

    def about(self, scored: Scored, trained_on: Origin, config: Config | None) -> dict[str, Any]:
        """The fields of the metrics that describe the rows."""
        dataset, rows = scored.dataset, scored.rows
        whole_test = _is_gtsrb_test(rows) and len(rows) == published.TEST_ROWS
        ungrouped = len(np.unique(rows.groups)) == len(rows)
        return {
            "test_rows": len(rows),
            "task": self.name,
            "dataset": dataset.name,
            "scored_on": scored.on,
            "origin": origin_of(trained_on, dataset.origin),
            "note": with_outside(dataset.note, vars(config) if config else {}),
            "independent_rows": ungrouped and rows.schema.classes != GTSRB,
            "published": published.comparable(config) if whole_test else {},
            **fingerprints(rows)._asdict(),
        }

    def finish(
        self, request: Request, scored: Scored, answers: Answers, about: dict[str, Any]
    ) -> Evaluation:
        scores, groups = answers.scores, groups_of(scored.dataset, scored.rows, request.data_dir)
        values = self.figures(scores) | answers.figures | about
        listed = {"file": scored.rows.names, **scores.columns(), **answers.columns}
        if groups.numbers is not None:
            listed["group"] = groups.numbers
            values |= {
                "group_interval": self.interval(scores, groups.numbers),
                "test_groups": len(np.unique(groups.numbers)),
                "group_source": groups.source,
            }
        if scored.rows.order is not None:
            listed["order"] = scored.rows.order.astype(str)
        lines = zip(*(column.tolist() for column in listed.values()), strict=True)
        files: dict[str, Content] = {runs.PREDICTIONS: [list(listed), *lines], **scores.tables()}
        if _is_gtsrb_test(scored.rows):
            pairs = zip(listed["file"], listed["predicted"], strict=True)
            files[runs.COMPETITION] = "".join(f"{name}.ppm; {c}\n" for name, c in pairs)
        return request.finish(self.metrics, values, scores, files)


def _is_gtsrb_test(rows: Rows) -> bool:
    return rows.schema.classes == GTSRB and str(rows.names[0]).isdecimal()
