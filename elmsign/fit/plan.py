"""The size, solver and memory of a fit, checked before any work is done."""

import bisect
import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from elmsign.datasets.rows import Rows
from elmsign.elm.goals import goal_for
from elmsign.elm.graph import AT_ONCE
from elmsign.elm.methods import PENALTY_KEYS
from elmsign.engines.base import torch_bytes
from elmsign.engines.choice import Engine
from elmsign.errors import DataError, UsageError
from elmsign.features import SAMPLE_ROWS, feature_width, sees_whole
from elmsign.features.crops import shrunk
from elmsign.fit import rules
from elmsign.fit.earlier import Earlier
from elmsign.fit.rounding import SMALL_WORK, survives_rounding
from elmsign.fit.settings import Settings
from elmsign.fit.unlabelled import usable, with_labels
from elmsign.machine import MIB, free_memory, threads
from elmsign.model.pretrained import open_backbone

CHUNK_ROWS = 2048
"""Fixed, because the rounding of float sums depends on it."""
FOLDS = 5
FEW_ROWS = 2500
"""Below this, one held-out fifth is too small to choose on, and all five take their turn."""
PROGRAM_BYTES = 150 * MIB
BACKBONE_BYTES = 300 * MIB
HELD_OUT_BYTES = 280 * MIB
HELD_OUT_VALUES = 2**21
LARGE_SIDE = 256
"""Filters are drawn from a sample of pictures that are shrunk if they are larger."""
SAMPLE_BYTES = 2**15
"""The crops and features of one picture in that sample."""
SUITING_ROWS, SUITING_VALUES = 12_000, 2**21
"""`activation: auto` draws its nodes from so many rows at most, and from 1,000 at least."""
CALIBRATION_ROWS = 250
"""An online step with fewer rows, or without every class, keeps the earlier calibration."""


@dataclass(frozen=True)
class Plan:
    settings: Settings
    rows: int
    """N, with the jittered rows."""
    inputs: int
    """D, of the widest bank."""
    width: int
    """L."""
    dual: bool
    engine: Engine
    holds_out: bool
    calibrates: bool = False
    outputs: int = 2
    """M."""
    data_bytes: int = 0
    """The memory of the rows themselves, or of the pictures that are held at once."""
    too_coarse: bool = False
    """Whether int8 was asked for where it is likely to cost accuracy."""
    graph_rows: int = 0
    """The rows in the graph, labelled or not."""
    largest_group: int = 1
    continues: bool = False

    @property
    def may_outgrow_float32(self) -> bool:
        return self.settings.C == "auto" and self.engine.precision == "float32"

    def in_float64(self) -> "Plan":
        if self.continues:
            raise DataError("The kept sums are float32. Train anew with `precision: float64`.")
        return replace(self, engine=replace(self.engine, precision="float64"))

    @property
    def item_bytes(self) -> int:
        return 8 if self.engine.precision == "float64" else 4

    @property
    def most_held_out(self) -> int:
        """How many held-out rows keep their H. Past that, evenly spaced ones stand for all."""
        most = min(
            HELD_OUT_BYTES // (self.width * self.item_bytes), HELD_OUT_VALUES // self.outputs
        )
        return max(1, min(most, SUITING_ROWS // 4) if self.settings.nodes.suited else most)

    @property
    def suiting_rows(self) -> int:
        return min(SUITING_ROWS, max(1000, SUITING_VALUES // (self.inputs + self.outputs)))

    @property
    def suiting_bytes(self) -> int:
        """The examples with their copies, and the probes of all splits, gone before the pass."""
        if not self.settings.nodes.suited:
            return 0
        rows, nodes = min(self.rows, self.suiting_rows), min(self.width, 800)
        in_splits = rows if self.rows >= FEW_ROWS else min(3 * rows + 2000, 6 * rows)
        examples = (5 * rows + 2 * in_splits) * self.inputs + 2 * rows * self.outputs
        return 8 * (examples + 2 * in_splits * nodes + 3 * self.inputs * self.width)

    @property
    def copies(self) -> int:
        """How many sets of statistics are alive at once: cross-validation has one a fold."""
        folded = self.holds_out and self.rows < FEW_ROWS and not self.settings.leaves_out
        return FOLDS + 1 if folded else 1

    @property
    def pass_key(self) -> tuple[object, ...]:
        """Equal for the plans that can share one pass."""
        c = self.settings
        rest = tuple(value for key, value in c if key not in (*PENALTY_KEYS, "method"))
        own_nodes = c.formula.prunes and (c.method, c.C)
        return c.layer, c.weighted, c.unlabelled, own_nodes, self.dual, self.engine, rest

    @property
    def graph_bytes(self) -> int:
        """X in three forms, H, the edges with their copies, and each thread's distances."""
        N, c = self.graph_rows, self.settings
        D = c.layers[-1] if c.layers else self.inputs
        values = (
            3 * D + self.width + 3 * AT_ONCE * (c.threads or threads()) + 16 * min(c.neighbours, N)
        )
        return N and 8 * (N * values + 3 * self.width**2)

    @property
    def stack_bytes(self) -> int:
        """An autoencoder's random weights, sums and chunk. They are gone before the fit begins."""
        widths = self.inputs, *self.settings.layers
        needs = (L * L + 8 * D * L + CHUNK_ROWS * (8 * D + 2 * L) for D, L in pairwise(widths))
        return 8 * max(needs, default=0)

    def memory(self) -> int:
        """An estimate of the peak in bytes."""
        before = PROGRAM_BYTES + max(self.stack_bytes, self.suiting_bytes + self.data_bytes)
        return max(self._solving_bytes(), before) + self.graph_bytes

    def _solving_bytes(self) -> int:
        c, N, D, L, size = self.settings, self.rows, self.inputs, self.width, self.item_bytes
        chunk = min(N, CHUNK_ROWS) * (2 * max([D, *c.layers]) + L) * size
        D = c.layers[-1] if c.layers else D
        total = PROGRAM_BYTES + 150 * N + chunk + (0 if c.nodes.direct else 4 * D * L)
        total += 12 * D * L if c.nodes.suited else 0  # its blocks, beside the W that describes them
        total += torch_bytes(c.device, L, D, size) + self.data_bytes
        # What grows with the classes: their sums and weights, and some rows' targets and outputs.
        listed = N if self.dual else min(N, max(CHUNK_ROWS // 2, self.most_held_out))
        total += 8 * self.outputs * ((7 + 2 * self.copies) * L + 6 * listed)
        eigenvectors = 4 * 8 if math.inf == c.C or c.leaves_out else 0
        if c.nodes.kernel:
            return total + (2 * size + eigenvectors) * N * N
        if self.dual:
            total += 8 * N * (L + 2 * N) if c.nodes.suited else 0  # for the folds' own layers
            total += 2 * size * L * L if c.online else 0
            return total + (size + 8) * N * L + (2 * 8 + eigenvectors) * N * N
        dense = 0 if c.formula.plain and not eigenvectors else 7 * 8 * L * L
        inputs = 7 * 8 * D * D if c.formula.needs_inputs else 0
        gram = size * L * L
        if self.engine.precision == "int8":
            from elmsign.engines.integer import bytes_needed

            gram = bytes_needed(L, 0 if c.nodes.direct else D, N)
        if c.leaves_out:  # H for whole groups, and copies of the largest; pruning has H twice
            kept = min(N, self.most_held_out + self.largest_group) * (1 + c.formula.prunes)
            total += (kept + 3 * self.largest_group) * L * size
        # The held-out rows' H and a checkpoint's triangle are never held at once.
        held_out = min(self.most_held_out, N // FOLDS) * L * size if self.holds_out else 0
        passing = max(held_out, size * L * L // 2) + (size * L * L if c.online else 0)
        return total + self.copies * (gram + dense + inputs) + passing

    def device_memory(self) -> int:
        columns = (self.copies + 2) * self.width + self.copies * self.inputs + CHUNK_ROWS
        return self.item_bytes * self.width * columns

    def check_machine(self) -> None:
        """Refuse a fit that this machine cannot run."""
        self.engine.check(self.device_memory())
        limit = self.settings.memory_bytes
        allowed = free_memory() if limit is None else limit
        if self.memory() > allowed:
            raise DataError(
                f"The fit needs about {self.memory() / MIB:,.0f} MiB, and "
                f"{'the free memory' if limit is None else '`memory`'} is "
                f"{allowed / MIB:,.0f} MiB. {self._remedy(allowed)}"
            )

    def _remedy(self, allowed: int) -> str:
        if self.settings.nodes.kernel:
            return (
                f"The kernel matrix has {self.rows:,} rows. Lower `subset`, or use `method: elm`."
            )
        if PROGRAM_BYTES + self.stack_bytes > allowed:
            return "Use narrower `layers`, or allow more `memory`."
        if replace(self, width=1).graph_bytes > allowed - PROGRAM_BYTES:
            return (
                f"The graph holds all {self.graph_rows:,} rows at once. "
                "Lower `subset` or `neighbours`, or allow more `memory`."
            )
        if self.settings.nodes.direct:
            return "Use smaller `banks`, or allow more `memory`."

        def memory(L: int) -> int:
            dual = self.dual and (self.settings.solver == "dual" or self.rows < L)
            return replace(self, width=L, dual=dual).memory()

        largest = bisect.bisect(range(1, self.width), allowed, key=memory)
        if not largest:
            return "No `hidden` fits: allow more `memory`."
        loo = " `validation: holdout` needs less." if self.settings.validation == "loo" else ""
        return f"The largest `hidden` that fits is {largest}.{loo}"


def plan_fit(
    rows: Rows,
    settings: Settings,
    *,
    primal: bool = False,
    calibrate: bool = True,
    earlier: Earlier | None = None,
) -> Plan:
    """`primal` rules out the dual solver."""
    kind = rows.schema.kind
    c = rules.for_rows(settings, rows)
    rows = usable(rows, c)
    N = len(with_labels(rows)) + c.augment + c.drawings
    D = rows.inputs or _picture_width(c, earlier)
    top = c.layers[-1] if c.layers else D
    L = N if c.nodes.kernel else top if c.nodes.direct or c.hidden == "input" else c.hidden
    if c.formula.needs_square and top != L:
        raise UsageError(
            f"`method: {c.method}` needs as many hidden nodes as inputs: {top}, not {L}. "
            "Set `hidden: input`, or use `method: ielm-projected`."
        )
    precision, M = rules.precision(c, rows), rows.schema.outputs
    too_coarse = precision == "int8" and not survives_rounding(rows, c)
    if c.precision == "auto":
        cheap = kind == "table" and (precision != "int8" or N * L * L < SMALL_WORK)
        precision, too_coarse = "float64" if cheap or too_coarse else precision, False
        # Few rows are solved at once in the dual. Banks for signs keep the integers that they had.
        if precision == "int8" and N < L and _of_any_pictures(c):
            precision = "float32"
    if earlier and precision == "int8" and (c.forget or not earlier.integers):
        precision = "float32"
    if earlier and precision == "float32" and earlier.model.members[0].encoder.dtype == "float64":
        precision = "float64"
    if earlier and earlier.model.temperature:
        calibrate &= len(rows) >= CALIBRATION_ROWS and len(set(rows.labels.tolist())) >= M
    calibrates = calibrate and goal_for(rows.schema.targets).calibrated
    # Few pictures are solved in the dual even where their statistics are then summed and kept.
    solved = c.changed(keep_statistics=False) if _of_any_pictures(c) else c
    may_be_dual = not (
        primal or earlier or precision == "int8" or rules.reason(rules.NOT_DUAL, solved)
    )
    dual = c.dual_only or (c.solver == "auto" and may_be_dual and N < L)
    engine = Engine(precision, c.device, kind != "table" and c.scale == "none" and not c.backbone)
    holds_out = bool(c.request.free) or (calibrates and kind != "hog")
    plan = Plan(c, N, D, L, dual, engine, holds_out, calibrates, M, _data_bytes(rows, c))
    plan = replace(plan, too_coarse=too_coarse, continues=earlier is not None)
    if c.leaves_out:
        sizes = np.unique(rows.groups, return_counts=True)[1]
        if len(sizes) < 2:
            raise UsageError(
                "Leave-one-out needs two rows or groups, and there is one sample only."
            )
        plan = replace(plan, largest_group=int(sizes.max()) * N // len(rows))
    return replace(plan, graph_rows=len(rows)) if c.unlabelled else plan


def _of_any_pictures(c: Settings) -> bool:
    return bool(c.backbone) or sees_whole(c.banks[0])


def _picture_width(c: Settings, earlier: Earlier | None) -> int:
    """A continued fit has its network already, and needs neither the hub nor the file."""
    if not c.backbone:
        return max(feature_width(str(c.features), bank) for bank in c.banks)
    extractor = earlier.model.members[0].encoder.extractor if earlier else None
    return (extractor or open_backbone(c.backbone)).width


def _data_bytes(rows: Rows, c: Settings) -> int:
    if rows.schema.kind != "images":
        # The rows, and a chunk of them in float64 with two copies on its way through the encoder.
        held = getattr(getattr(rows.source, "values", rows.source), "nbytes", 0)
        chunk = min(len(rows), CHUNK_ROWS) * (rows.inputs or 0)
        return held + (24 * chunk if rows.schema.kind == "table" else 0)
    sample = rows.read(slice(None, None, -(-len(rows) // 8)))
    whole, small = (
        sum(p.pixels.nbytes for p in some) // len(some)
        for some in (sample, [shrunk(p, LARGE_SIDE) for p in sample])
    )
    # Each thread holds a batch, and NumPy's crops make copies of it.
    held = min(len(rows), 32 * threads()) * whole * (1 if c.features == "fields" else 3)
    held += BACKBONE_BYTES if c.backbone else 0
    return held + min(len(rows), SAMPLE_ROWS) * (small + SAMPLE_BYTES)
