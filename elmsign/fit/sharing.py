"""Plans that differ only in the penalty share a pass. Each has its own choice and solve."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from elmsign.arrays import Array, Arrays
from elmsign.elm import search
from elmsign.elm.methods import Parameters
from elmsign.elm.search import Request, Trial
from elmsign.errors import DataError, SingularError
from elmsign.fit.earlier import member_state
from elmsign.fit.feed import Feed
from elmsign.fit.leave_out import leave_out
from elmsign.fit.observer import Observer
from elmsign.fit.plan import Plan
from elmsign.fit.problems import Dual, Primal, Trials
from elmsign.fit.suited import Drawn
from elmsign.model.member import Member
from elmsign.progress import log


@dataclass
class Solving:
    """One plan's way through one ELM."""

    plan: Plan
    place: int
    """Among the plans."""
    number: int
    """Of the ELM."""
    request: Request
    trials: list[Trial] = field(default_factory=list)
    held_outputs: Array | None = None
    held_labels: Array | None = None
    member: Member | None = None
    engine: str = ""
    state: Arrays = field(default_factory=dict)
    error: SingularError | None = None
    needs_float64: bool = False
    importance: dict[str, float] | None = None

    @classmethod
    def of(cls, plan: Plan, place: int, number: int) -> Self:
        return cls(plan, place, number, plan.settings.request)

    def in_float64(self) -> Self:
        """Begin again with finer sums."""
        vars(self).update(vars(self.of(self.plan.in_float64(), self.place, self.number)))
        return self

    def settle(self, p: Parameters, keys: Sequence[str]) -> None:
        values = {key: getattr(p, key) for key in keys}
        self.request = replace(self.request, values={**self.request.values, **values})

    def meet_limit(self) -> None:
        """`C: auto` has come near a singular system. Ask for float64, or say why that cannot be."""
        try:
            self.plan.in_float64().check_machine()
            self.needs_float64 = True
        except DataError as why:
            log.warning("`C: auto` stops at the limit of float32, short of float64. %s", why)


def choose_each(
    problem: Primal | Dual, drawn: Drawn, solvings: list[Solving], observer: Observer
) -> None:
    """Settle each `auto`, and keep the held-out outputs for calibration."""
    waiting = [s for s in solvings if s.plan.holds_out and s.held_outputs is None]
    if not (folds := problem.feed.trial_folds() if waiting else []):
        for s in (s for s in waiting if s.request.free):
            log.warning("No class has a second track or row to hold out, so `auto` guesses.")
            s.settle(problem.start(s.request), s.request.free)
        return
    c = waiting[0].plan.settings
    each_in_turn = c.leaves_out and not c.formula.prunes
    trials = leave_out(problem) if each_in_turn else problem.trials(drawn.for_folds)
    # A few rows give a noisy count of errors, so there the walk looks one step further.
    patience = 1 if c.nodes.suited or (len(folds) == 1 and c.validation != "loo") else 2
    for s in waiting:
        with observer.phase("choice", s.place):
            near = drawn.C if s.request.method.plain and s.request.free == ["C"] else None
            start = Parameters(near) if near else problem.start(s.request)
            _choose(problem.feed, trials, start, patience, s)
        if isinstance(problem, Dual) and s.plan.settings.online and s.plan.settings.C == "auto":
            given = s.request.given()
            s.settle(replace(given, C=min(given.C, problem.highest_primal_C)), ["C"])


def _choose(feed: Feed, trials: Trials, start: Parameters, patience: int, s: Solving) -> None:
    free, by_errors = s.request.free, not s.plan.settings.nodes.suited
    y, weights = feed.y(trials.rows), feed.weights_of(trials.rows)
    outputs = partial(trials.outputs, s.request.method)
    try:
        best, Y = search.choose(
            start, free, outputs, y, weights, patience, s.trials.append, feed.goal, by_errors
        )
    except SingularError:
        if free:
            raise
        return  # Only the calibration is lost: all rows together may still solve.
    s.settle(best, free)
    s.held_outputs, s.held_labels = Y, y
    if s.plan.may_outgrow_float32 and search.near_singular(start, best, outputs):
        s.meet_limit()


def solve_each(problem: Primal | Dual, solvings: list[Solving], observer: Observer) -> None:
    for s in (s for s in solvings if not s.needs_float64):
        if s.plan.settings.keep_statistics:
            s.state = member_state(s.number, problem.advance().state())
        elif isinstance(problem, Primal):
            problem.advance()
        with observer.phase("solve", s.place):
            _solve(problem, s)


def _solve(problem: Primal | Dual, s: Solving) -> None:
    """All rows may be singular where the trial's rows were not. Then `auto` takes a step back."""
    for step in range(search.MOST_DECADES if s.plan.settings.C == "auto" else 1):
        if step:
            s.settle(search.lower_C(s.request.given()), ["C"])
        try:
            readout, parameters = problem.solve(s.request)
        except SingularError as error:
            s.error = SingularError(str(error))  # without the traceback, which holds the matrix
            if s.plan.may_outgrow_float32 and not step:
                s.meet_limit()
            if s.needs_float64:
                return
        else:
            s.settle(parameters, list(s.request.values))
            s.member, s.error = problem.feed.member(problem.layer, readout), None
            s.engine = problem.engine
            return
