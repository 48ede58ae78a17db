"""Files that appear whole or not at all, carry a format version, and keep text as text."""

import csv
import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.errors import DataError

PathLike: TypeAlias = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PAUSES = (0.01, 0.03, 0.1, 0.3) if os.name == "nt" else ()
"""Windows replaces no file that is open, and another job or a virus scanner soon lets go."""


def _replace(scratch: Path, path: Path) -> None:
    for pause in *_PAUSES, 0:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    raise DataError(
        f"{path} cannot be replaced. Close it in any program that has it open, such as Excel, or "
        "check its permissions."
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it to `path` when the block succeeds."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        _replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, busy: Callable[[], None]) -> Iterator[None]:
    """Hold a lock file, which a kill frees. If another job has it, call `busy`, and then wait."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    # Other users of a shared folder must be able to open the lock file too.
    lock = FileLock(path, mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        busy()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_arrays(path: Path, arrays: Arrays, version: int) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:
        named: dict[str, Any] = {"format_version": np.array(version), **arrays}
        np.savez(stream, **named)


def fingerprint(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def with_words(row: Iterable[Any]) -> list[Any]:
    """With `true` and `false`, as JSON spells them."""
    return [str(cell).lower() if isinstance(cell, bool) else cell for cell in row]


def print_csv(stream: IO[str], rows: Iterable[Sequence[Any]]) -> None:
    plain = csv.writer(stream, lineterminator="\n")
    # The plain writer leaves a bare carriage return unquoted, which would start a new row.
    quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        risky = any(isinstance(cell, str) and "\r" in cell for cell in row)
        (quoted if risky else plain).writerow(map(as_text, row))


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        print_csv(stream, rows)


@contextmanager
def reading(path: Path, fix: str) -> Iterator[None]:
    """Turn whatever a parser raises on a missing or damaged file into one DataError."""
    try:
        yield
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError(f"{path} is missing. {fix}") from None
    except (IsADirectoryError, PermissionError) as error:
        # Windows denies permission to open a folder as a file.
        if isinstance(error, IsADirectoryError) or (os.name == "nt" and path.is_dir()):
            raise DataError(f"{path} is a folder. Name a file.") from None
        raise DataError(f"{path} may not be read. Check its permissions.") from None
    except Exception as error:  # zlib, zipfile, json and numpy share no narrower base class
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise DataError(f"{path} is damaged ({cause}). {fix}") from None


def check_version(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise DataError(
            f"{path} has format version {found}, and this elmsign reads up to {supported}. "
            "Upgrade elmsign to open it."
        )


def read_json(path: Path, version: int, fix: str) -> dict[str, Any]:
    """Read a JSON object whose `format_version` is at most `version`."""
    with reading(path, fix):
        content: dict[str, Any] = json.loads(path.read_bytes())
        check_version(path, content["format_version"], version)
        return content


def read_arrays(path: Path, version: int, fix: str) -> dict[str, Array]:
    """Read what `write_arrays` wrote. The zip's checksums catch damage."""
    with reading(path, fix), path.open("rb") as stream, np.load(stream) as stored:
        check_version(path, int(stored["format_version"]), version)
        return {name: stored[name] for name in stored.files if name != "format_version"}
