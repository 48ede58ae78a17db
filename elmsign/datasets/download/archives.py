"""Get a verified archive into the data folder. No file of the user's is lost on the way."""

import os
from collections.abc import Sequence
from pathlib import Path

from elmsign.datasets.builtin import Archive
from elmsign.datasets.digests import file_digest
from elmsign.datasets.download.checksums import file_sums
from elmsign.datasets.download.fetch import fetch
from elmsign.errors import DataError
from elmsign.files import PARTIAL_SUFFIX
from elmsign.progress import log


def obtain(
    archive: Archive,
    data_dir: Path,
    mirror: str | Path | None,
    accepted: Sequence[str],
    *,
    used_before: bool,
) -> list[str]:
    """Make sure that the archive in `data_dir` has one of the `accepted` sums. Return its sums."""
    path = data_dir / archive.name
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    unverified = path.with_name(path.name + ".unverified")

    def matching(file: Path) -> list[str] | None:
        sums = file_sums(file, archive) if file.exists() else []
        return sums if set(sums) & set(accepted) else None

    if sums := matching(path):
        log.info("Using %s, which is already there.", path)
        partial.unlink(missing_ok=True)
        return sums
    if path.exists():
        elsewhere = mirror.resolve() != data_dir.resolve() if isinstance(mirror, Path) else mirror
        if not (elsewhere or used_before):
            raise _mismatch(path, archive, accepted[0], "Otherwise delete it, and download again.")
        log.warning("%s does not have the expected checksum. Getting a fresh copy.", path)

    found = unverified
    if not (sums := matching(found)):
        found = partial
        # A resumed file may have begun as another one, so it gets one more try from the start.
        for _ in range(2 if partial.exists() else 1):
            fetch(mirror or archive.folder_url, archive.name, partial, max(4 * archive.size, 2**26))
            if sums := matching(partial):
                break
            partial.replace(unverified)
        else:
            raise _mismatch(
                unverified, archive, accepted[0], "Otherwise download again, or from a --mirror."
            )

    with found.open("rb+") as written:
        os.fsync(written.fileno())
    if path.exists():
        kept = path.replace(path.with_name(path.name + ".replaced"))
        log.warning("The earlier file is kept as %s.", kept)
    found.replace(path)
    partial.unlink(missing_ok=True)
    unverified.unlink(missing_ok=True)
    return sums


def _mismatch(path: Path, archive: Archive, expected: str, otherwise: str) -> DataError:
    sha256 = file_digest(path)
    found = f"md5:{file_digest(path, 'md5')}" if expected.startswith("md5:") else f"sha256:{sha256}"
    official = f" (built in; {archive.size:,} bytes)" if expected in archive.checksums else ""
    return DataError(
        f"{archive.name} has the wrong checksum: it is damaged, cut short or another edition.\n"
        f"  expected {expected}{official}\n"
        f"  found    {found} ({path.stat().st_size:,} bytes)\n"
        f"The file is kept as {path}. If you trust it, run the command again with "
        "--checksums FILE, where FILE is the mirror's SHA256SUMS or holds this line:\n"
        f"  {sha256}  {archive.name}\n"
        f'Results will then say "unofficial data". {otherwise}'
    )
