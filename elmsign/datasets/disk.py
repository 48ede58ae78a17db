"""Writing to a data folder that may be full, read-only or in use by another job."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from elmsign.errors import DataError
from elmsign.files import locked
from elmsign.progress import log

_MORE_SPACE = "Free some space and run the command again, or choose another --data-dir."


def check_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise DataError(
            f"Not enough disk space in {folder}: {purpose} needs {needed / 2**20:,.1f} MiB, "
            f"and {free / 2**20:,.1f} MiB are free. {_MORE_SPACE}"
        )


@contextmanager
def writing_to(data_dir: Path, command: str) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock of a killed process."""
    waiting = partial(log.info, "Waiting for another elmsign that is writing to %s.", data_dir)
    try:
        with locked(data_dir / ".elmsign.lock", waiting):
            yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DataError(
                f"No disk space is left for {data_dir} ({error.strerror}). {_MORE_SPACE}"
            ) from None
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise DataError(
                f"The data has yet to be prepared, but {data_dir} is read-only for you ({error}). "
                f"Ask its owner to run `{command}`, or choose another --data-dir."
            ) from None
        raise DataError(
            f"Cannot write to the data folder {data_dir} ({error}). Choose another --data-dir."
        ) from None
