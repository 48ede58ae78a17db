"""The one look of all plots, their files, and the text in them and beside them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from elmsign.files import replacing

# Okabe and Ito's colours without the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_STYLE = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "savefig.dpi": 150,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save in here, whatever the user's matplotlibrc says. Names stay plain text."""
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def save(figure: Any, path: Path) -> None:
    """As PNG and as PDF."""
    for form in ("png", "pdf"):
        with replacing(path.with_name(f"{path.name}.{form}")) as scratch:
            figure.savefig(scratch, format=form)


def shortened(text: str, most: int = 70) -> str:
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= most else f"{text[: most // 3]}…{text[1 + most // 3 - most :]}"


def significant(value: float) -> str:
    """Four digits, or all before the point: a price should not read 4.512e+04."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
