"""What `train` reads and understands before it fits. `inspect` stops there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import ConfigSource, load_config, read_settings
from elmsign.config.schema import DEFAULTS
from elmsign.datasets.rows import Rows, marks
from elmsign.errors import DataError
from elmsign.files import PathLike
from elmsign.fit import Earlier
from elmsign.fit.settings import NONE_WORDS
from elmsign.progress import listed, log
from elmsign.runs import folder as runs
from elmsign.runs.data import Data, Shelf, open_data
from elmsign.runs.online import continued_data


@dataclass(frozen=True)
class Job:
    data: Data
    earlier: Earlier | None
    shelf: Shelf


def prepare(
    source: ConfigSource,
    overrides: dict[str, Any],
    data_dir: PathLike | None,
    runs_dir: PathLike | None,
) -> Job:
    shelf, earlier = Shelf(runs.data_folder(data_dir)), None
    before = read_settings(source, overrides).get("continue_from")
    if before not in (None, *NONE_WORDS):
        data, earlier = continued_data(source, overrides, runs.open_run(before, runs_dir), shelf)
    else:
        data = open_data(load_config(source, overrides), shelf)
    config, schema = data.config, data.train.schema
    if config.test_dataset and not config.fold:
        # Test rows that cannot be scored should show before the fit, not after it.
        data.scored().for_model(schema, data.train.inputs)
    if "hidden" not in config.nodes.keys and config.hidden != DEFAULTS.hidden:
        log.info("There is no random layer here, so `hidden` and `activation` do not apply.")
    if config.mirror and not schema.classes.mirrors:
        log.info("No class here is known to have a mirror image, so `mirror` does nothing.")
    return Job(data, earlier, shelf)


def _rows_to_score(job: Job) -> tuple[Array, str]:
    """Their digests, and what they are. A fit does not need a data set's own test set."""
    try:
        scored = job.data.scored()
        return job.shelf.digests(scored.rows), scored.on
    except DataError as error:
        log.warning("The test rows cannot be read, so eval will stop on them. %s", error)
        return np.empty(0, np.uint64), "test"


def understood(job: Job) -> dict[str, Any]:
    """What `inspect --json` prints."""
    data, train, (digests, on) = job.data, job.data.train, _rows_to_score(job)
    schema, labelled = train.schema, train.labels[train.labels >= 0]
    facts = {
        "dataset": data.dataset.name,
        "origin": data.origin,
        "note": data.dataset.note,
        "kind": schema.kind,
        "task": data.config.task,
        "classes": schema.classes.names,
        "class_rows": np.bincount(labelled, minlength=len(schema.classes))[
            : len(schema.classes)
        ].tolist(),
        "targets": schema.targets,
        "train_rows": len(train),
        "unlabelled_rows": len(train) - len(labelled),
        "test_rows": len(digests),
        "scored_on": on,
        "groups": len(np.unique(data.dataset.train.groups)),
        "train_groups": len(np.unique(train.groups)),
        "seen_rows": data.seen.count(digests),
    }
    if schema.kind == "table":
        names = schema.columns or [str(k + 1) for k in range(train.inputs or 0)]
        gaps = zip(names, _gaps(train).tolist(), strict=True)
        owners = schema.owners
        facts |= {"inputs": names, "missing": {owners.get(c, c): n for c, n in gaps if n}}
    return facts


def _gaps(rows: Rows) -> Any:
    return sum(
        np.isnan(rows.read(slice(k, k + 2048))).sum(axis=0) for k in range(0, len(rows), 2048)
    )


def in_words(facts: dict[str, Any]) -> list[str]:
    f, on = facts, facts["scored_on"]
    sizes = zip(f["classes"], f["class_rows"], strict=True)
    grouped = f["train_groups"] < f["train_rows"]
    lines = {
        "Data": f["dataset"] + marks(f["origin"], f["note"]),
        "Classes": f["classes"]
        and f"{len(f['classes']):,}: " + listed(f"{c} ({n:,})" for c, n in sizes),
        "Targets": listed(f["targets"]),
        "Inputs": f.get("inputs") and f"{len(f['inputs']):,}: {listed(f['inputs'])}",
        "Missing": f.get("missing")
        and "filled in from the training rows: "
        + listed(f"{c} ({n:,})" for c, n in f["missing"].items()),
        "Rows": f"{f['train_rows']:,} for training"
        + (f" ({f['unlabelled_rows']:,} without a label)" if f["unlabelled_rows"] else "")
        + f", {f['test_rows']:,} for {'the test' if on == 'test' else on}",
        "Groups": f"{f['train_groups']:,} in training, each on one side of every split"
        if grouped
        else "none, so each row counts as independent",
        "Seen": f["seen_rows"]
        and f"{f['seen_rows']:,} of the rows to score, which the model is trained on",
    }
    return [f"{title:12}{line}" for title, line in lines.items() if line]
