"""`export`: a run's model as one ONNX file."""

import re
from importlib.util import find_spec
from pathlib import Path

from elmsign.errors import UsageError
from elmsign.files import PathLike
from elmsign.progress import log
from elmsign.runs.folder import open_run

LONGEST_SIDE = 8192


def export(
    run: PathLike | None,
    out: PathLike,
    *,
    size: str | tuple[int, int] | None = None,
    runs_dir: PathLike | None = None,
) -> Path:
    """Write a run's model to `out`, and return that path. None is the last run trained here.

    `size` fixes the height and width of the pictures, as (48, 64) or "48x64". OpenCV needs that.
    """
    path, sides = Path(out), None if size is None else _sides(size)
    # A slip such as --out run/model.npz must not replace a model.
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise UsageError(f"--out is {path}. Give it a file's name that ends in .onnx.")
    if not find_spec("onnx"):
        raise UsageError(
            "The export needs the onnx package. Install elmsign with its onnx extra: "
            'pip install ".[onnx]" in a clone.'
        )
    from elmsign.model.export import export as write

    if left_out := write(open_run(run, runs_dir).model(), path, sides):
        log.info("The file leaves out %s.", " and ".join(left_out))
    return path


def _sides(size: str | tuple[int, int]) -> tuple[int, int]:
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    found = re.fullmatch(r"(\d{1,9}) *[x×] *(\d{1,9})", text.strip().lower())
    if not found or not all(1 <= int(side) <= LONGEST_SIDE for side in found.groups()):
        raise UsageError(
            f"--size is {size}. Give the height and the width in pixels, each from 1 to "
            f"{LONGEST_SIDE}, such as 64x64."
        )
    return int(found[1]), int(found[2])
