"""Checksums of files, and lists of them as `sha256sum` writes."""

import re
from pathlib import Path

from elmsign.datasets.builtin import Archive
from elmsign.datasets.catalog import ARCHIVES
from elmsign.datasets.digests import file_digest
from elmsign.errors import UsageError

_MAX_LIST_BYTES = 2**20
_SHA256 = re.compile(r"(?<![0-9a-z])[0-9a-f]{64}(?![0-9a-z])")
_FORM = "Make the list with `sha256sum FILE... > SHA256SUMS`, and save it as UTF-8."


def file_sums(path: Path, archive: Archive) -> list[str]:
    """The file's SHA-256, and then its sum in the publisher's algorithm if that is another."""
    sums, size = [f"sha256:{file_digest(path)}"], path.stat().st_size
    # A file of another size cannot be the official one, which saves a slow second sum.
    if size == archive.size and any(known.startswith("md5:") for known in archive.checksums):
        sums.append(f"md5:{file_digest(path, 'md5')}")
    return sums + [known for known in archive.checksums if known == f"size:{size}"]


def read_list(path: Path) -> dict[str, str]:
    """The sums that a list gives for the built-in files. Its other lines do not matter."""
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_LIST_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the checksum list {path} ({error.strerror}). "
            "Give --checksums the path of a file on this machine."
        ) from None
    if len(content) > _MAX_LIST_BYTES:
        raise UsageError(f"{path} is over 1 MiB, too large for a checksum list. {_FORM}")

    known = {archive.name.lower(): archive.name for group in ARCHIVES.values() for archive in group}
    sums: dict[str, str] = {}
    lines = content.decode("utf-8-sig", errors="replace").lower().splitlines()
    for number, line in enumerate(lines, 1):
        names = [known[word] for word in re.findall(r"[\w.-]+", line) if word in known]
        if not names or line.lstrip().startswith("#"):
            continue
        found = _SHA256.findall(line)
        if len(found) != 1 or len(set(names)) != 1:
            raise UsageError(
                f"{path}, line {number}: {names[-1]} needs one SHA-256 sum of 64 hex digits, "
                f"on a line of its own. {_FORM}"
            )
        if sums.setdefault(names[-1], f"sha256:{found[0]}") != f"sha256:{found[0]}":
            raise UsageError(
                f"{path}, line {number}: {names[-1]} has a second, different sum. Remove one."
            )
    if not sums:
        raise UsageError(f"{path} has no sum for any file that elmsign downloads. {_FORM}")
    return sums
