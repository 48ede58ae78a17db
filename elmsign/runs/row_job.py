"""The job of learning one answer a row: what it understood of the data, and its fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from elmsign import machine
from elmsign.arrays import Array
from elmsign.config.loading import as_settings, load_config
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets.rows import Rows, marks, origin_of, with_outside
from elmsign.errors import DataError, UsageError
from elmsign.fit import Earlier, fit
from elmsign.fit.encoding import wild_cells
from elmsign.fit.observer import Observer
from elmsign.fit.plan import Plan, plan_fit
from elmsign.fit.problems import Spread
from elmsign.progress import log, printable
from elmsign.runs.data import Data, Shelf, open_data
from elmsign.runs.job import Facts, Learned, Order
from elmsign.runs.online import continued_data
from elmsign.runs.record import Fitted
from elmsign.runs.split_check import check_split


@dataclass
class RowJob:
    data: Data
    earlier: Earlier | None
    shelf: Shelf
    plan: Plan | None = None

    @property
    def config(self) -> Config:
        return self.data.config

    @property
    def checksums(self) -> dict[str, str]:
        return self.data.checksums

    def facts(self) -> Facts:
        data, train, (digests, on) = self.data, self.data.train, self._rows_to_score()
        schema, labelled = train.schema, train.labels[train.labels >= 0]
        counts = np.bincount(labelled, minlength=schema.outputs)
        facts = Facts(
            dataset=data.dataset.name,
            origin=data.origin,
            note=with_outside(data.dataset.note, vars(data.config)),
            kind=schema.kind,
            task=data.config.task,
            classes=schema.classes.names,
            class_rows=counts[: len(schema.classes)].tolist(),
            targets=schema.targets,
            train_rows=len(train),
            unlabelled_rows=len(train) - len(labelled),
            test_rows=len(digests),
            scored_on=on,
            groups=len(np.unique(data.dataset.train.groups)),
            train_groups=len(np.unique(train.groups)),
            seen_rows=data.seen.count(digests),
        )
        more: dict[str, object] = {"order": _order(data)} if train.order is not None else {}
        if schema.kind == "images":
            more["features"] = _features(data)
        if schema.kind == "table":
            more |= _columns(train) | {"dropped_rows": data.dataset.dropped_rows}
            more["wild_cells"] = wild_cells(train, data.config)[1]
        return facts.model_copy(update=more)

    def _rows_to_score(self) -> tuple[Array, str]:
        """Their digests, and what they are. A fit does not need a data set's own test set."""
        try:
            scored = self.data.scored()
            return self.shelf.digests(scored.rows), scored.on
        except DataError as error:
            log.warning("The test rows cannot be read, so eval will stop on them. %s", error)
            return np.empty((0, 3), np.uint64), "test"

    def check(self, resume: bool, distributed: bool) -> None:
        if (resume or distributed) and self.config.dual_only:
            raise UsageError(
                "The dual solver holds all rows at once, so it cannot be resumed or distributed. "
                "Run it without --resume and --scheduler."
            )
        self.plan = plan_fit(self.data.train, self.config, primal=distributed, earlier=self.earlier)
        self.plan.check_machine()

    def learn(self, observer: Observer, spread: Spread | None) -> Learned:
        data, earlier, c = self.data, self.earlier, self.config
        assert self.plan
        log.info("%s", printable(_announcement(self.plan, data)))
        checks = check_split(data)
        result = fit(data.train, c, earlier=earlier, observer=observer, spread=spread)
        seconds, phases = observer.seconds()
        origin = origin_of(data.dataset.origin, earlier.model.origin if earlier else "official")
        members = [
            {key: "inf" if value == math.inf else value for key, value in parameters.items()}
            for parameters in result.parameters
        ]
        extractor = result.model.members[0].encoder.extractor
        backbone = extractor.backbone if extractor else None
        fitted = Fitted(
            train_rows=len(data.train),
            jittered_rows=c.augment,
            earlier_rows=round(float(earlier.state["H.counts"].sum()), 6) if earlier else 0,
            resumed_rows=observer.resumed_rows,
            parameters=members,
            validation=result.validation,
            importance=result.importance or {},
            temperature=result.model.temperature,
            backbone_sha256=backbone.checksum if backbone else None,
            hidden=max(member.layer.width for member in result.model.members),
            solver="dual" if self.plan.dual else "primal",
            engine=result.engine,
            fit_seconds=seconds,
            phase_seconds=phases,
            origin=origin,
            suspect_split=any(check.suspect for check in checks) if checks else None,
            split_checks=checks,
        ).model_copy(update=members[0])
        model = replace(result.model, origin=origin)
        return Learned(fitted, as_settings(c), model.save, data.seen, result.state)


def prepare_rows(order: Order) -> RowJob:
    shelf, earlier = Shelf(order.data_dir), None
    if order.earlier:
        data, earlier = continued_data(order.source, order.overrides, order.earlier, shelf)
    else:
        data = open_data(load_config(order.source, order.overrides), shelf)
    config, schema = data.config, data.train.schema
    if config.test_dataset and not config.fold:
        # Test rows that cannot be scored should show before the fit, not after it.
        data.scored().for_model(schema, data.train.inputs)
    if "hidden" not in config.nodes.keys and config.hidden != DEFAULTS.hidden:
        log.info("There is no random layer here, so `hidden` and `activation` do not apply.")
    if config.mirror and not schema.classes.mirrors:
        log.info("No class here is known to have a mirror image, so `mirror` does nothing.")
    return RowJob(data, earlier, shelf)


def _columns(rows: Rows) -> dict[str, object]:
    """A table's part of the facts."""
    names = rows.schema.columns or tuple(str(k + 1) for k in range(rows.inputs or 0))
    gaps, owners = np.zeros(len(names), int), rows.schema.owners
    step = max(1, 2**21 // len(names))
    for start in range(0, len(rows), step):
        gaps += np.isnan(rows.read(slice(start, start + step))).sum(axis=0)
    missing = {owners.get(c, c): int(n) for c, n in zip(names, gaps, strict=True) if n}
    return {"inputs": names, "missing": missing, "left_out": dict(rows.schema.left_out)}


def _features(data: Data) -> str:
    c = data.config
    if c.backbone or c.features != "fields":
        return c.backbone or c.features or ""
    known_signs = bool(data.train.schema.classes.mirrors)
    if c.banks == DEFAULTS.banks and not known_signs:
        return (
            "the default bank for traffic signs, which sees the middle of each picture, in grey. "
            "For any other pictures, add --config pictures"
        )
    return ", ".join(c.banks)


def _order(data: Data) -> str:
    c = data.config
    gap = f", after a gap of {c.order_gap:,} rows" if c.order_gap else ""
    return f"by {c.order_column}: the latest rows are held out{gap}"


def _announcement(plan: Plan, data: Data) -> str:
    dataset, c = data.dataset, data.config
    mark = marks(dataset.origin, with_outside(dataset.note, vars(c)))
    jitter = f" and {c.augment:,} jittered ones" if c.augment else ""
    size = f"{len(c.banks)} ELMs of up to" if len(c.banks) > 1 else "with"
    return (
        f"Training {c.method} on {len(data.train):,} rows{jitter} of {dataset.name}"
        f"{mark}, {size} {plan.width:,} nodes, "
        f"in about {plan.memory() / machine.MIB:,.0f} MiB."
    )
