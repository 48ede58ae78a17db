"""Messages and progress bars, on standard error."""

import logging
from typing import Any

from tqdm import tqdm

log = logging.getLogger("elmsign")


def bar(label: str, total: float | None, unit: str = "rows", **options: Any) -> "tqdm[Any]":
    """A bar that shows only on a terminal, and only when messages are switched on."""
    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(desc=label, total=total, unit=unit, disable=hidden, leave=False, **options)
