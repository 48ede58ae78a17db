"""Messages and progress bars, on standard error."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

log = logging.getLogger("elmsign")


def printable(text: str) -> str:
    """Users' names may hold control characters, which a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listed(items: Iterable[str], most: int = 6) -> str:
    texts = list(items)
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if texts[most:] else "")


def bar(label: str, total: float | None, unit: str = "rows", **options: Any) -> Any:
    """A bar that shows only on a terminal, and only when messages are switched on."""
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(desc=label, total=total, unit=unit, disable=hidden, leave=False, **options)


def slices(label: str, total: int, step: int, unit: str = "rows") -> Iterator[slice]:
    """Slices of `step` items, with a bar if there are several."""
    if total <= step:
        yield from [slice(0, total)] if total else ()
        return
    with bar(label, total, unit, delay=1) as progress:
        for start in range(0, total, step):
            yield slice(start, start + step)
            progress.update(min(step, total - start))
