"""Digests of files. They follow the content, so a copy of the data has the same ones."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from elmsign.files import reading


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    # hashlib.file_digest clears a large buffer for each file, which outweighs a small image.
    with reading(path, "Check the path."), path.open("rb", buffering=0) as stream:
        while block := stream.read(2**16):
            digest.update(block)
    return digest.hexdigest()


def files_digest(paths: Sequence[Path], facts: Sequence[object]) -> str:
    """One digest of the files and of a fact about each, such as its name and label."""
    pairs = list(zip(facts, map(file_digest, paths), strict=True))
    return hashlib.sha256(ascii(pairs).encode()).hexdigest()
