"""The size, solver and memory of a fit, checked before any work is done."""

import bisect
import math
from dataclasses import dataclass, replace

from elmsign.config import rules
from elmsign.config.schema import PENALTY_KEYS, Config
from elmsign.engines.choice import Engine
from elmsign.errors import DataError, UsageError
from elmsign.features import feature_width
from elmsign.fit.feed import CHUNK_ROWS, FEW_ROWS, FOLDS
from elmsign.machine import MIB, free_memory
from elmsign.runs.data import Data, inputs_of

PROGRAM_BYTES = 150 * MIB
HELD_OUT_BYTES = 280 * MIB


@dataclass(frozen=True)
class Plan:
    config: Config
    rows: int
    """N, with the jittered rows."""
    inputs: int
    """D, of the widest bank."""
    width: int
    """L."""
    dual: bool
    engine: Engine
    holds_out: bool

    @property
    def item_bytes(self) -> int:
        return 8 if self.engine.precision == "float64" else 4

    @property
    def most_held_out(self) -> int:
        """How many held-out rows keep their H. Past that, evenly spaced ones stand for all."""
        return max(1, HELD_OUT_BYTES // (self.width * self.item_bytes))

    @property
    def copies(self) -> int:
        """How many sets of statistics are alive at once: cross-validation has one a fold."""
        return FOLDS + 1 if self.holds_out and self.rows < FEW_ROWS else 1

    def memory(self) -> int:
        """An estimate of the peak in bytes."""
        c, N, D, L, size = self.config, self.rows, self.inputs, self.width, self.item_bytes
        layer = rules.activation(c)
        chunk = min(N, CHUNK_ROWS) * (2 * D + L) * size
        total = PROGRAM_BYTES + 150 * N + chunk + (0 if layer == "none" else 4 * D * L)
        eigenvectors = 4 * 8 if math.inf == c.C else 0
        if layer == "rbf":
            return total + (2 * size + eigenvectors) * N * N
        if self.dual:
            return total + (size + 8) * N * L + (2 * 8 + eigenvectors) * N * N
        dense = 0 if rules.method(c).plain and not eigenvectors else 7 * 8 * L * L
        inputs = 7 * 8 * D * D if rules.method(c).needs_inputs else 0
        gram = size * L * L
        if self.engine.precision == "int8":
            from elmsign.engines.integer import bytes_needed

            gram = bytes_needed(L, 0 if layer == "none" else D, N)
        # The held-out rows' H and a checkpoint's triangle are never held at once.
        held_out = min(HELD_OUT_BYTES, N // FOLDS * L * size) if self.holds_out else 0
        passing = max(held_out, size * L * L // 2) + (size * L * L if rules.is_online(c) else 0)
        return total + self.copies * (gram + dense + inputs) + passing

    def device_memory(self) -> int:
        columns = (self.copies + 2) * self.width + self.copies * self.inputs + CHUNK_ROWS
        return self.item_bytes * self.width * columns

    def check_machine(self) -> None:
        """Refuse a fit that this machine cannot run."""
        self.engine.check(self.device_memory())
        limit = self.config.memory_bytes
        allowed = free_memory() if limit is None else limit
        if self.memory() > allowed:
            raise DataError(
                f"The fit needs about {self.memory() / MIB:,.0f} MiB, and "
                f"{'the free memory' if limit is None else '`memory`'} is "
                f"{allowed / MIB:,.0f} MiB. {self._remedy(allowed)}"
            )

    def _remedy(self, allowed: int) -> str:
        layer = rules.activation(self.config)
        if layer == "rbf":
            return (
                f"The kernel matrix has {self.rows:,} rows. Lower `subset`, or use `method: elm`."
            )
        if layer == "none":
            return "Use smaller `banks`, or allow more `memory`."

        def memory(L: int) -> int:
            dual = self.dual and (self.config.solver == "dual" or self.rows < L)
            return replace(self, width=L, dual=dual).memory()

        largest = bisect.bisect(range(1, self.width), allowed, key=memory)
        if not largest:
            return "No `hidden` fits: allow more `memory`."
        return f"The largest `hidden` that fits is {largest}."


def plan_fit(config: Config, data: Data, *, primal: bool = False, calibrate: bool = True) -> Plan:
    """Plan a config that is resolved for its data. `primal` rules out the dual solver."""
    dataset, rows, layer = data.dataset, len(data.train) + config.augment, rules.activation(config)
    inputs = inputs_of(dataset, data.train) or max(
        feature_width(str(config.features), bank) for bank in config.banks
    )
    hidden = inputs if config.hidden == "input" else config.hidden
    width = {"none": inputs, "rbf": rows}.get(layer, hidden)
    if config.method == "ielm" and width != inputs:
        raise UsageError(
            f"`method: ielm` needs as many hidden nodes as inputs: {inputs}, not {width}. "
            "Set `hidden: input`, or use `method: ielm-projected`."
        )
    if config.mirror and not dataset.gtsrb:
        raise UsageError(f"`mirror` knows only GTSRB's classes. Remove it for {dataset.name}.")
    precision = rules.precision(config)
    may_be_dual = not (primal or precision == "int8" or rules.reason(rules.NOT_DUAL, config))
    dual = rules.is_dual_only(config) or (config.solver == "auto" and may_be_dual and rows < width)
    engine = Engine(precision, config.device, dataset.kind != "table" and config.scale == "none")
    chooses = any(getattr(config, key) == "auto" for key in PENALTY_KEYS)
    holds_out = chooses or (calibrate and dataset.kind == "images")
    return Plan(config, rows, inputs, width, dual, engine, holds_out)
