"""What a fit gives its observer to save, and how it goes on from there."""

import json
from dataclasses import replace
from functools import partial

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm.search import Trial
from elmsign.fit.observer import Observer
from elmsign.fit.problems import Dual, Primal
from elmsign.fit.sharing import Solving
from elmsign.migrations import checkpoints
from elmsign.model.member import load_member
from elmsign.progress import log


class Resuming:
    """One ELM's checkpoint."""

    def __init__(self, observer: Observer, number: int) -> None:
        self.observer, self.saved = observer, observer.saved(number)
        self.whole = "engine" in self.saved

    def finished(self, s: Solving) -> bool:
        """Restore an ELM that was solved already. An unsolved one gets its sums' precision."""
        sums, precision = unprefixed("statistics.H", self.saved), s.plan.engine.precision
        if self.whole:
            _restore(s, self.saved)
            self.observer.resumed_rows += s.plan.rows
        elif sums and ("gram" in sums) != (precision == "int8"):
            log.warning("The checkpoint's sums do not suit this `device`, so the fit starts over.")
            self.saved = {}
        elif sums and s.plan.may_outgrow_float32 and sums["scatter"].dtype == np.float64:
            s.in_float64()
        return self.whole

    def go_on(self, problem: Primal | Dual, s: Solving) -> None:
        """Hand over the saved sums, once. New checkpoints will hold the choices made so far."""
        saved, self.saved = self.saved, {}
        if not isinstance(problem, Primal):
            return
        witness = _witness(problem)
        if saved and witness and not _same_H(problem, saved, witness["witness"]):
            log.warning(
                "The checkpoint's sums are of other nodes or inputs, so the fit starts over."
            )
            saved = {}
        if saved:
            _restore(s, saved)
        self.observer.resumed_rows += problem.follow(s.number, saved, lambda: _arrays(s) | witness)

    def keep(self, s: Solving) -> None:
        """Save a solved ELM, if another follows."""
        if s.member and s.number + 1 < len(s.plan.settings.banks):
            self.observer.solved(s.number, partial(_arrays, s))


def _arrays(s: Solving) -> dict[str, Array]:
    texts = {"values": s.request.values, "tried": [trial.flat() for trial in s.trials]}
    arrays = {name: np.array(json.dumps(value)) for name, value in texts.items()}
    if s.held_outputs is not None:
        arrays |= {"held_outputs": s.held_outputs, "held_labels": np.array(s.held_labels)}
    if s.member:
        arrays |= {"engine": np.array(s.engine), **prefixed("member", s.member.arrays())}
    return arrays | prefixed("kept", s.state)


def _restore(s: Solving, saved: Arrays) -> None:
    s.request = replace(s.request, values=json.loads(str(saved["values"])))
    tried = json.loads(str(saved.get("tried", "[]")))
    s.trials = [Trial(values, values.pop("error"), values.pop("squared_error")) for values in tried]
    s.held_outputs, s.held_labels = saved.get("held_outputs"), saved.get("held_labels")
    if "engine" in saved:
        s.member, s.engine = load_member(unprefixed("member", saved)), str(saved["engine"])
        s.state = unprefixed("kept", saved)


def _witness(problem: Primal) -> dict[str, Array]:
    """H for a table's first row. A layer that is fitted to the rows may differ between machines."""
    if problem.feed.rows.schema.kind == "images":
        return {}
    return {"witness": problem.layer(problem.feed.read(np.arange(1)))}


def _same_H(problem: Primal, saved: Arrays, witness: Array) -> bool:
    if saved.keys() >= {"tried", "witness"}:
        return np.allclose(saved["witness"], witness, 1e-4, 1e-4 * abs(witness).max())
    schema, agree = problem.feed.rows.schema, partial(_sums_agree, problem, saved)
    return schema.kind != "table" or not checkpoints.read_otherwise(saved, schema, agree)


def _sums_agree(problem: Primal, saved: Arrays) -> bool:
    """Whether the summed rows, read again, give the saved mean of H."""
    (then := problem.empty()).merge(unprefixed("statistics", saved))
    feed, chunks = problem.feed, problem.chunks[: int(saved["done"])]
    total = sum(feed.weights_of(rows) @ then.H.sums.hidden(feed.read(rows)) for rows in chunks)
    return np.allclose(total / then.H.rows, then.H.mean, 1e-4, 1e-5)
