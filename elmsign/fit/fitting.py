"""The one fit. Settings that differ only in the penalty share one pass over the rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.datasets.rows import Rows, Schema, rows_of
from elmsign.elm import search
from elmsign.elm.hidden import DIRECT
from elmsign.elm.search import Request
from elmsign.elm.statistics import Statistics
from elmsign.errors import SingularError
from elmsign.features import view_warps
from elmsign.fit.earlier import Earlier, member_state
from elmsign.fit.encoding import fit_encoder
from elmsign.fit.feed import Feed, make_feed
from elmsign.fit.leave_out import leave_out
from elmsign.fit.observer import Observer
from elmsign.fit.plan import Plan, plan_fit
from elmsign.fit.problems import Dual, Primal, Spread
from elmsign.fit.pruned import Pruned
from elmsign.fit.settings import PENALTY_KEYS, Settings
from elmsign.fit.unlabelled import graph_term, usable, with_labels
from elmsign.machine import using_threads
from elmsign.model import Model
from elmsign.model.looking import Bars
from elmsign.model.member import Member, load_member
from elmsign.progress import log


@dataclass(frozen=True)
class Fit:
    model: Model
    parameters: list[dict[str, float]]
    """The penalty's parameters, for each ELM."""
    engine: str
    state: Arrays | None
    """The statistics, if they are to be kept."""
    validation: list[list[dict[str, float | None]]]
    """For each ELM, the values that `auto` tried, with their held-out errors."""


def fit(
    rows: Rows,
    settings: Settings,
    *,
    earlier: Earlier | None = None,
    observer: Observer | None = None,
    spread: Spread | None = None,
    calibrate: bool = True,
) -> Fit:
    """Fit a model. With `earlier`, the rows' classes must begin with those of its model."""
    plan = plan_fit(rows, settings, primal=spread is not None, calibrate=calibrate, earlier=earlier)
    if plan.too_coarse:
        log.warning(
            "With these inputs, int8 rounds away some of what tells the rows apart, so it may "
            "score below float64. Use `precision: auto`."
        )
    (result,) = fit_each(rows, [plan], observer or Observer(), earlier, spread)
    if isinstance(result, SingularError):
        raise result
    if settings.formula.prunes:
        log.info("Kept %d of %d nodes.", result.model.members[0].layer.width, plan.width)
    return result


def fit_each(
    rows: Rows,
    plans: Sequence[Plan],
    observer: Observer,
    earlier: Earlier | None = None,
    spread: Spread | None = None,
) -> list[Fit | SingularError]:
    """One pass for plans with the same `pass_key`. Only a single plan can be resumed."""
    c = plans[0].settings
    used = usable(rows, c)
    if earlier and earlier.seen is not None:
        earlier = replace(earlier, seen=np.isin(used.index, rows.index[earlier.seen]))
    shared = _Pass(used, plans, observer, earlier, spread)
    with observer.phase("all"), using_threads(c.threads):
        members = [shared.fit_member(number) for number in range(len(c.banks))]
        return [shared.result(solvings) for solvings in zip(*members, strict=True)]


def regress(H: Array, T: Array, ridge: float) -> tuple[Array, Array]:
    """β and a free bias, for features that serve as H themselves."""
    schema = Schema("table", targets=tuple(map(str, range(T.shape[1]))))
    rows = rows_of(schema, H, T, np.zeros(len(H), int))  # One group saves dealing out folds.
    settings = Settings(C=1 / ridge, scale="none").changed(activation=DIRECT)
    readout = fit(rows, settings, calibrate=False).model.members[0].readout
    return readout.beta, readout.bias


@dataclass
class _Solving:
    """One plan's way through one ELM."""

    request: Request
    held_outputs: Array | None = None
    held_labels: Array | None = None
    member: Member | None = None
    engine: str = ""
    error: SingularError | None = None
    tried: list[dict[str, float | None]] = field(default_factory=list)

    def note(self, p: object, errors: float, squares: float) -> None:
        values = {key: getattr(p, key) for key in self.request.free}
        self.tried += [values | {"error": errors, "squared_error": squares}] if values else []

    def arrays(self) -> dict[str, Array]:
        arrays = {"values": np.array(json.dumps(self.request.values))}
        arrays["tried"] = np.array(json.dumps(self.tried))
        if self.held_outputs is not None:
            arrays |= {"held_outputs": self.held_outputs, "held_labels": np.array(self.held_labels)}
        if self.member:
            arrays |= {"engine": np.array(self.engine), **prefixed("member", self.member.arrays())}
        return arrays

    def restore(self, saved: Arrays) -> None:
        self.request = replace(self.request, values=json.loads(str(saved["values"])))
        self.tried = json.loads(str(saved.get("tried", "[]")))
        self.held_outputs, self.held_labels = saved.get("held_outputs"), saved.get("held_labels")
        if "engine" in saved:
            self.member = load_member(unprefixed("member", saved))
            self.engine = str(saved["engine"])

    def settle(self, parameters: object, keys: Sequence[str]) -> None:
        values = {key: getattr(parameters, key) for key in keys}
        self.request = replace(self.request, values={**self.request.values, **values})


def _read_otherwise(feed: Feed) -> bool:
    """Whether wild cells are held, or columns left out, which an older checkpoint has summed."""
    schema = feed.rows.schema
    left_out = {*schema.header} - {*schema.sources, *schema.answers}
    return bool(left_out) or feed.encoder.limits is not None


def _request(c: Settings) -> Request:
    return Request(c.formula, {k: getattr(c, k) for k in PENALTY_KEYS if k in c.formula.keys})


@dataclass
class _Pass:
    rows: Rows
    plans: Sequence[Plan]
    observer: Observer
    earlier: Earlier | None
    spread: Spread | None
    state: dict[str, Array] = field(default_factory=dict)

    def _problem(self, number: int) -> Primal | Dual:
        plan, rows, earlier = self.plans[0], self.rows, self.earlier
        c, before = plan.settings, earlier.model.members[number] if earlier else None
        with self.observer.phase("set-up"):
            encoder = before.encoder if before else fit_encoder(rows, plan, number, regress)
            seen = earlier.seen if earlier else None
            feed = make_feed(with_labels(rows), plan, encoder, c.seed_of(number), seen)
        with self.observer.phase("rows"):
            whole = Feed.plain(rows, encoder) if c.unlabelled else feed
            X = whole.read(np.arange(len(whole))) if plan.dual or c.unlabelled else None
        with self.observer.phase("set-up"):
            layer = before.layer if before else whole.draw(plan, X)
            graph = graph_term(X, layer, c)[0] if X is not None and c.unlabelled else 0.0
        if X is not None and plan.dual:
            return Dual(feed, X, layer, self.observer)
        schema, with_inputs = rows.schema, any(p.settings.formula.needs_inputs for p in self.plans)
        empty = partial(
            Statistics, layer, schema.outputs, plan.engine, with_inputs, bool(schema.targets), graph
        )
        state = (
            earlier.state_for(number, plan.engine, schema.outputs, c.forget) if earlier else None
        )
        solver = Pruned if c.formula.prunes else Primal
        return solver(feed, layer, empty, plan.most_held_out, self.observer, state, self.spread)

    def fit_member(self, number: int) -> list[_Solving]:
        plan, observer = self.plans[0], self.observer
        solvings = [_Solving(_request(p.settings)) for p in self.plans]
        first, saved = solvings[0], observer.saved(number)
        if "done" in saved and ("statistics.H.gram" in saved) != (plan.engine.precision == "int8"):
            log.warning("The checkpoint's sums do not suit this `device`, so the fit starts over.")
            saved = {}
        if saved:
            first.restore(saved)
        if first.member:
            observer.resumed_rows += plan.rows
            self.state |= unprefixed("kept", saved)
            return solvings
        problem = self._problem(number)
        if saved and "tried" not in saved and _read_otherwise(problem.feed):
            log.warning("elmsign 0.1 may have read this table otherwise, so the fit starts over.")
            saved, first = {}, _Solving(_request(plan.settings))
            solvings[0] = first
        if isinstance(problem, Primal):
            observer.resumed_rows += problem.follow(number, saved, first.arrays)
        del saved
        if isinstance(problem, Pruned):
            with observer.phase("choice", 0):
                problem.prune(plan.settings.C)
        self._choose(problem, solvings)
        if isinstance(problem, Primal):
            statistics = problem.advance()
            if plan.settings.keep_statistics:
                self.state |= member_state(number, statistics.state())
        for k, s in enumerate(solvings):
            try:
                with observer.phase("solve", k):
                    readout, parameters = problem.solve(s.request)
            except SingularError as error:
                s.error = SingularError(str(error))  # without the traceback, which holds the matrix
                continue
            s.settle(parameters, list(s.request.values))
            s.member, s.engine = problem.feed.member(problem.layer, readout), problem.engine
        if first.member and number + 1 < len(plan.settings.banks):
            observer.solved(number, lambda: first.arrays() | prefixed("kept", self.state))
        return solvings

    def _choose(self, problem: Primal | Dual, solvings: list[_Solving]) -> None:
        """Settle each `auto`, and keep the held-out outputs for calibration."""
        feed, pairs = problem.feed, enumerate(zip(solvings, self.plans, strict=True))
        waiting = {k: s for k, (s, plan) in pairs if plan.holds_out and s.held_outputs is None}
        folds = feed.trial_folds() if waiting else []
        for s in waiting.values():
            if s.request.free and not folds:
                log.warning("No class has a second track or row to hold out, so `auto` guesses.")
                s.settle(problem.start(s.request), s.request.free)
        if not folds:
            return
        c = self.plans[0].settings
        trials = leave_out(problem) if c.leaves_out and not c.formula.prunes else problem.trials()
        labels, weights = feed.y(trials.rows), feed.weights_of(trials.rows)
        # A few rows give a noisy count of errors, so there the walk looks one step further.
        patience = 1 if len(folds) == 1 and c.validation != "loo" else 2
        for k, s in waiting.items():
            free, outputs = s.request.free, partial(trials.outputs, s.request.method)
            with self.observer.phase("choice", k):
                start = problem.start(s.request)
                try:
                    best, Y = search.choose(start, free, outputs, labels, weights, patience, s.note)
                except SingularError:
                    if free:
                        raise
                    continue  # Only the calibration is lost: all rows together may still solve.
            s.settle(best, free)
            s.held_outputs, s.held_labels = Y, labels

    def result(self, solvings: Sequence[_Solving]) -> Fit | SingularError:
        if errors := [s.error for s in solvings if s.error]:
            return errors[0]
        schema, first = self.rows.schema, solvings[0]
        before = self.earlier.model if self.earlier else None
        temperature, bars = (before.temperature, before.bars) if before else (None, None)
        if self.plans[0].calibrates and all(s.held_labels is not None for s in solvings):
            outputs = np.mean([np.asarray(s.held_outputs) for s in solvings], axis=0)
            temperature = search.temperature(outputs, labels := np.asarray(first.held_labels))
            bars = Bars.from_held_out(outputs, labels) if schema.kind == "images" else None
        members = tuple(s.member for s in solvings if s.member)
        model = Model.of(members, schema, view_warps(self.plans[0].settings.views), temperature)
        parameters = [{k: float(v or 0) for k, v in s.request.values.items()} for s in solvings]
        blank = {"error": None} if schema.targets else {}
        tried = [[trial | blank for trial in s.tried] for s in solvings]
        return Fit(replace(model, bars=bars), parameters, first.engine, self.state or None, tried)
