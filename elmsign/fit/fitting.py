"""Fit models to rows. Configs that differ only in the penalty share one pass over the data."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.config import rules
from elmsign.config.schema import PENALTY_KEYS, Config
from elmsign.elm import hidden, search
from elmsign.elm.search import Request
from elmsign.elm.statistics import Statistics
from elmsign.errors import SingularError
from elmsign.features import view_warps
from elmsign.fit.feed import Feed, fit_encoder, make_feed
from elmsign.fit.plan import Plan
from elmsign.fit.problems import Clock, Dual, Primal, Spread
from elmsign.machine import using_threads
from elmsign.model import Member, Model, member_from
from elmsign.progress import log
from elmsign.runs.checkpoints import Checkpoints
from elmsign.runs.data import Data


@dataclass(frozen=True)
class Earlier:
    """The ELM and the statistics that an online fit goes on from."""

    member: Member
    state: Arrays


@dataclass(frozen=True)
class Fit:
    model: Model
    parameters: list[dict[str, float]]
    """The penalty's parameters, for each ELM."""
    engine: str
    seconds: float
    """The shared pass over the data, and this fit's own choice and solve."""
    phase_seconds: dict[str, float]
    resumed_rows: int
    state: Arrays | None
    """The statistics, if they are to be kept."""


@dataclass
class _Solving:
    """One config's way through one ELM."""

    request: Request
    held_outputs: Array | None = None
    held_labels: Array | None = None
    member: Member | None = None
    engine: str = ""
    error: SingularError | None = None
    clock: Clock = field(default_factory=Clock)

    def arrays(self) -> dict[str, Array]:
        arrays = {"values": np.array(json.dumps(self.request.values))}
        if self.held_outputs is not None:
            arrays |= {"held_outputs": self.held_outputs, "held_labels": np.array(self.held_labels)}
        if self.member:
            arrays |= {"engine": np.array(self.engine), **prefixed("member", self.member.arrays())}
        return arrays

    def restore(self, saved: Arrays) -> None:
        self.request = replace(self.request, values=json.loads(str(saved["values"])))
        self.held_outputs, self.held_labels = saved.get("held_outputs"), saved.get("held_labels")
        if "engine" in saved:
            self.member, self.engine = (
                member_from(unprefixed("member", saved)),
                str(saved["engine"]),
            )

    def settle(self, parameters: object, keys: Sequence[str]) -> None:
        values = {key: getattr(parameters, key) for key in keys}
        self.request = replace(self.request, values={**self.request.values, **values})


def pass_key(plan: Plan) -> tuple[object, ...]:
    """Equal for the plans that can share one pass."""
    c = plan.config
    rest = tuple(value for key, value in c if key not in (*PENALTY_KEYS, "method"))
    return rules.activation(c), rules.is_weighted(c), plan.dual, plan.engine, rest


def _by_column_name(layer: hidden.Layer, columns: Sequence[str]) -> hidden.Layer:
    """Deal W's rows to a table's columns in the order of their names, not of the file."""
    if not columns or layer.W is None:
        return layer
    return replace(layer, W=layer.W[np.argsort(np.argsort([c.casefold() for c in columns]))])


def _request(config: Config) -> Request:
    method = rules.method(config)
    return Request(method, {k: getattr(config, k) for k in PENALTY_KEYS if k in method.keys})


@dataclass
class Fitting:
    """One pass for plans with the same `pass_key`. Checkpoints are for a single plan."""

    plans: Sequence[Plan]
    data: Data
    earlier: Earlier | None = None
    checkpoints: Checkpoints | None = None
    spread: Spread | None = None

    def __post_init__(self) -> None:
        self.plan, self.config = self.plans[0], self.plans[0].config
        self.classes = len(self.data.dataset.class_ids)
        self.clock, self.resumed_rows = Clock(), 0
        self.state: Arrays | None = None

    def run(self) -> list[Fit | SingularError]:
        start = time.perf_counter()
        with using_threads(self.config.threads):
            members = [self._fit_member(number) for number in range(len(self.config.banks))]
        own = sum(sum(s.clock.seconds.values()) for solvings in members for s in solvings)
        shared = time.perf_counter() - start - own
        return [self._result(solvings, shared) for solvings in zip(*members, strict=True)]

    def one(self) -> Fit:
        (fit,) = self.run()
        if isinstance(fit, SingularError):
            raise fit
        return fit

    def _problem(self, number: int) -> tuple[Primal | Dual, hidden.Layer]:
        c, rows, name = self.config, self.data.train, rules.activation(self.config)
        seed = int(np.random.SeedSequence([c.seed, number]).generate_state(1)[0])
        with self.clock.phase("set-up"):
            if self.earlier:
                encoder, layer = self.earlier.member.encoder, self.earlier.member.layer
            else:
                encoder = fit_encoder(c, self.data.dataset, rows, c.banks[number], seed)
                if name == "none" and encoder.extractor:
                    layer = hidden.no_layer(encoder.extractor.width, encoder.extractor.bounds)
                elif name != "rbf":
                    shape = self.plan.inputs, self.plan.width
                    layer = hidden.random_layer(*shape, name, c.weight_scale, c.seed)
                    layer = _by_column_name(layer, self.data.dataset.columns)
            feed = make_feed(c, rows, encoder, seed)
        if self.plan.dual:
            with self.clock.phase("rows"):
                X = feed.read(np.arange(len(feed)))
            layer = hidden.kernel_layer(X, c.gamma) if name == "rbf" else layer
            return Dual(feed, X, layer, self.classes, self.clock), layer
        inputs = any(rules.method(plan.config).needs_inputs for plan in self.plans)
        empty = partial(Statistics, layer, self.classes, self.plan.engine, inputs)
        earlier = self.earlier.state if self.earlier else None
        return Primal(feed, empty, self.plan.most_held_out, self.clock, earlier, self.spread), layer

    def _fit_member(self, number: int) -> list[_Solving]:
        solvings = [_Solving(_request(plan.config)) for plan in self.plans]
        saved = self.checkpoints.load(number) if self.checkpoints else {}
        integers = self.plan.engine.precision == "int8"
        if "done" in saved and ("statistics.H.gram" in saved) != integers:
            log.warning("The checkpoint's sums do not suit this `device`, so the fit starts over.")
            saved = {}
        if saved:
            solvings[0].restore(saved)
        if solvings[0].member:
            self.resumed_rows += self.plan.rows
            return solvings
        problem, layer = self._problem(number)
        if isinstance(problem, Primal) and self.checkpoints:
            self._follow(problem, self.checkpoints, number, saved, solvings[0])
        del saved
        self._choose(problem, solvings)
        if isinstance(problem, Primal):
            problem.advance()
            if self.config.keep_statistics:
                self.state = problem.statistics.state()
        for s in solvings:
            try:
                with s.clock.phase("solve"):
                    readout, parameters = problem.solve(s.request)
            except SingularError as error:
                s.error = SingularError(str(error))
                continue
            s.settle(parameters, list(s.request.values))
            s.member, s.engine = Member(problem.feed.encoder, layer, readout), problem.engine
        if isinstance(problem, Primal):
            # The callback refers to the problem, and would keep its matrix through the next ELM.
            del problem.after_chunk
        if self.checkpoints and solvings[0].member and number + 1 < len(self.config.banks):
            self.checkpoints.save(number, solvings[0].arrays())
        return solvings

    def _follow(
        self, problem: Primal, checkpoints: Checkpoints, number: int, saved: Arrays, s: _Solving
    ) -> None:
        """Go on from the saved statistics, and save new ones as the rows go by."""
        if saved:
            problem.restore(int(saved["done"]), unprefixed("statistics", saved))
            self.resumed_rows += problem.rows_done

        def arrays() -> Arrays:
            state = prefixed("statistics", problem.statistics.state())
            return {"done": np.array(problem.done), **s.arrays(), **state}

        def after_chunk() -> None:
            with self.clock.phase("checkpoints"):
                checkpoints.save_if_due(number, arrays)

        problem.after_chunk = after_chunk

    def _choose(self, problem: Primal | Dual, solvings: list[_Solving]) -> None:
        """Settle each `auto`, and keep the held-out outputs for calibration."""
        feed: Feed = problem.feed
        pairs = zip(solvings, self.plans, strict=True)
        waiting = [s for s, plan in pairs if plan.holds_out and s.held_outputs is None]
        folds = feed.trial_folds()
        for s in waiting:
            if s.request.free and not folds:
                log.warning("No class has a second track or row to hold out, so `auto` guesses.")
                s.settle(problem.start(s.request), s.request.free)
        if not (folds and waiting):
            return
        trials = problem.trials()
        labels, weights = feed.rows.labels[trials.rows], feed.weights_of(trials.rows)
        # A few rows give a noisy count of errors, so there the walk looks one step further.
        patience = 1 if len(folds) == 1 else 2
        for s in waiting:
            free, outputs = s.request.free, partial(trials.outputs, s.request.method)
            with s.clock.phase("choice"):
                start = problem.start(s.request)
                best, Y = search.choose(start, free, outputs, labels, weights, patience)
            s.settle(best, free)
            s.held_outputs, s.held_labels = Y, labels

    def _result(self, solvings: Sequence[_Solving], shared: float) -> Fit | SingularError:
        for s in solvings:
            if s.error:
                return s.error
        dataset, first = self.data.dataset, solvings[0]
        temperature = None
        if dataset.kind == "images" and first.held_labels is not None:
            outputs = np.mean([np.asarray(s.held_outputs) for s in solvings], axis=0)
            temperature = search.temperature(outputs, first.held_labels)
        model = Model(
            tuple(s.member for s in solvings if s.member),
            dataset.class_ids,
            dataset.class_names,
            dataset.kind,
            dataset.origin,
            dataset.columns,
            view_warps(self.config.views),
            temperature,
        )
        own = {key: sum(s.clock.seconds[key] for s in solvings) for key in ("choice", "solve")}
        return Fit(
            model,
            [{k: float(v or 0) for k, v in s.request.values.items()} for s in solvings],
            first.engine,
            shared + sum(own.values()),
            {**self.clock.seconds, **own},
            self.resumed_rows,
            self.state,
        )
