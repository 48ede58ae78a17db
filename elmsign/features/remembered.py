"""Costly features, kept on disk for every later fit and for the other processes of a sweep."""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.progress import log

MOST_BYTES = 2 * 2**30
"""Past this, the oldest rows make room."""


def remembered(facts: bytes, compute: Callable[[], Array]) -> Array:
    """The float32 row that these `facts` determine."""
    key = hashlib.sha256(facts).digest()
    if found := _execute(("SELECT row FROM features WHERE key = ?", key)):
        return np.frombuffer(found[0], "<f4")
    row = compute().astype("<f4")
    oldest = "DELETE FROM features WHERE rowid <= last_insert_rowid() - ?"
    added = "INSERT OR IGNORE INTO features VALUES (?, ?)"
    _execute((added, key, row.tobytes()), (oldest, MOST_BYTES // row.nbytes))
    return row


def _execute(*statements: tuple[Any, ...]) -> Any:
    """The last statement's first row. A file that cannot be used only costs time."""
    folder = Path(os.environ.get("ELMSIGN_CACHE") or "~/.cache/elmsign")
    try:
        (folder := folder.expanduser()).mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / "features.sqlite", timeout=60)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, row BLOB)")
            return [db.execute(sql, values).fetchone() for sql, *values in statements][-1]
    except (OSError, RuntimeError, sqlite3.Error) as error:
        _warn_once(f"Cannot keep features in {folder} ({error}). Set ELMSIGN_CACHE to a folder.")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
