"""The one fit: encode the rows, draw a layer, sum the statistics, choose the penalty, solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows, Schema, rows_of
from elmsign.elm.hidden import DIRECT
from elmsign.elm.statistics import Statistics
from elmsign.errors import SingularError
from elmsign.fit.earlier import Earlier
from elmsign.fit.encoding import fit_encoder
from elmsign.fit.feed import Feed, make_feed
from elmsign.fit.observer import Observer
from elmsign.fit.plan import Plan, plan_fit
from elmsign.fit.problems import Dual, Primal, Spread
from elmsign.fit.pruned import Pruned
from elmsign.fit.result import Fit, result_of
from elmsign.fit.resuming import Resuming
from elmsign.fit.settings import Settings
from elmsign.fit.sharing import Solving, choose_each, solve_each
from elmsign.fit.suited import Drawn, draw
from elmsign.fit.unlabelled import usable, with_labels
from elmsign.machine import using_threads
from elmsign.progress import log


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
    with observer.phase("all"), using_threads(c.threads):
        elms = [_Elm(k, used, observer, earlier, spread).fit(plans) for k in range(len(c.banks))]
        return [result_of(solvings, used.schema, earlier) for solvings in zip(*elms, strict=True)]


def regress(H: Array, T: Array, ridge: float) -> tuple[Array, Array]:
    """β and a free bias, for features that serve as H themselves."""
    schema = Schema("table", targets=tuple(map(str, range(T.shape[1]))))
    rows = rows_of(schema, H, T, np.zeros(len(H), int))  # One group saves dealing out folds.
    settings = Settings(C=1 / ridge, scale="none").changed(activation=DIRECT)
    readout = fit(rows, settings, calibrate=False).model.members[0].readout
    return readout.beta, readout.bias


@dataclass(frozen=True)
class _Elm:
    """One of a model's ELMs, still to be fitted."""

    number: int
    rows: Rows
    observer: Observer
    earlier: Earlier | None
    spread: Spread | None

    def fit(self, plans: Sequence[Plan]) -> list[Solving]:
        resuming = Resuming(self.observer, self.number)
        solvings = [Solving.of(plan, place, self.number) for place, plan in enumerate(plans)]
        if resuming.finished(solvings[0]):
            return solvings
        self._solve(solvings, resuming)
        if again := [s for s in solvings if s.needs_float64]:
            log.info("`C: auto` has reached the limit of float32, so the fit goes on in float64.")
            self._solve([s.in_float64() for s in again], resuming)
        resuming.keep(solvings[0])
        return solvings

    def _solve(self, solvings: list[Solving], resuming: Resuming) -> None:
        plan = solvings[0].plan
        problem, drawn = self._problem(plan, any(s.request.method.needs_inputs for s in solvings))
        resuming.go_on(problem, solvings[0])
        if isinstance(problem, Pruned):
            with self.observer.phase("choice", 0):
                problem.prune(plan.settings.C)
        choose_each(problem, drawn, solvings, self.observer)
        solve_each(problem, solvings, self.observer)
        for s in solvings:
            s.importance = drawn.importance

    def _problem(self, plan: Plan, with_inputs: bool) -> tuple[Primal | Dual, Drawn]:
        c, rows, earlier, phase = plan.settings, self.rows, self.earlier, self.observer.phase
        before = earlier.model.members[self.number] if earlier else None
        with phase("set-up"):
            encoder = before.encoder if before else fit_encoder(rows, plan, self.number, regress)
            seen = earlier.seen if earlier else None
            feed = make_feed(with_labels(rows), plan, encoder, c.seed_of(self.number), seen)
            whole = Feed.plain(rows, encoder) if c.unlabelled else feed
        with phase("rows"):
            X = whole.read(np.arange(len(whole))) if plan.dual else None
        with phase("set-up"):
            drawn = Drawn(before.layer) if before else draw(whole, plan, X)
            graph = whole.graph_term(drawn.layer, c)[0] if c.unlabelled else 0.0
        M = rows.schema.outputs
        empty = partial(
            Statistics,
            outputs=M,
            engine=plan.engine,
            with_inputs=with_inputs,
            regression=feed.goal.in_shares,
            graph=graph,
        )
        if X is not None:
            return Dual(feed, X, drawn.layer, empty, self.observer), drawn
        state = earlier.state_for(self.number, plan.engine, M, c.forget) if earlier else None
        solver = Pruned if c.formula.prunes else Primal
        held = plan.most_held_out
        return solver(feed, drawn.layer, empty, held, self.observer, state, self.spread), drawn
