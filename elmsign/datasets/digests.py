"""Digests of users' files. They follow the content, so a copy of the data has the same ones."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from elmsign.files import reading
from elmsign.machine import in_parallel


def file_digest(path: Path) -> str:
    with reading(path, "Check the path."), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_digest(paths: Sequence[Path], facts: Sequence[object]) -> str:
    """One digest of the files and of a fact about each, such as its name and label."""

    def digest(part: slice) -> bytes:
        pairs = zip(facts[part], map(file_digest, paths[part]), strict=True)
        return hashlib.sha256(ascii(list(pairs)).encode()).digest()

    return hashlib.sha256(b"".join(in_parallel(digest, len(paths), 1024))).hexdigest()
