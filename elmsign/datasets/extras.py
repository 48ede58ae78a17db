"""The libraries that only some file formats need."""

import importlib
from typing import Any

from elmsign.errors import DataError


def library(module: str, extra: str, file: object) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DataError(
            f"Reading {file} takes {module.partition('.')[0]}, which is not installed. "
            f'Add the extra: pip install ".[{extra}]" in a clone.'
        ) from None
