"""Bring one file from a server or a folder to a partial file, which a later call can resume."""

import re
import time
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from elmsign.datasets.disk import check_space
from elmsign.errors import DataError, UsageError
from elmsign.progress import bar, log

if TYPE_CHECKING:
    from requests import RequestException, Response

TIMEOUT_SECONDS = 15.0
RETRY_WAITS = (1.0, 2.0, 4.0)
# The most that a cut connection loses.
_CHUNK = 2**14
_OTHER_WAYS = "Try again later, give another --mirror, or put the file into {folder} by hand."


class _Setback(Exception):
    """A failure that another attempt may not have."""


def parse_mirror(mirror: str | Path) -> str | Path:
    """A mirror as an HTTP address or a folder."""
    if isinstance(mirror, Path) or "://" not in mirror:
        return Path(mirror).expanduser()
    try:
        parts = urlsplit(mirror)
        if parts.scheme == "file":
            from urllib.request import url2pathname

            return Path(url2pathname(parts.path))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return mirror.rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"--mirror takes an http(s) address or a folder, not {_shown(mirror)}.")


def fetch(origin: str | Path, name: str, partial: Path, limit: int) -> None:
    """Complete `partial` from the file `name` at `origin`, which may have `limit` bytes."""
    if isinstance(origin, Path):
        _copy(origin / name, partial)
        return
    url = f"{origin}/{name}"
    log.info("%s %s", "Resuming" if _size(partial) else "Downloading", _shown(url))
    failures, furthest = 0, _size(partial)
    while True:
        try:
            _request(url, partial, limit)
            return
        except _Setback as setback:
            # A poor line that still gets further each time deserves more attempts.
            if _size(partial) > furthest:
                failures, furthest = 0, _size(partial)
            if failures == len(RETRY_WAITS):
                raise _failure(url, partial, f"{setback}, in {failures + 1} attempts") from None
            log.info("%s: %s. Trying again in %g s.", name, setback, RETRY_WAITS[failures])
            time.sleep(RETRY_WAITS[failures])
            failures += 1


def _copy(source: Path, partial: Path) -> None:
    try:
        stream = source.open("rb")
    except OSError as error:
        raise DataError(
            f"Cannot read {source} ({error.strerror}). "
            f"--mirror must name an http(s) address or a folder that holds {source.name}."
        ) from None
    with stream:
        partial.unlink(missing_ok=True)
        size = source.stat().st_size
        check_space(partial.parent, size, source.name)
        log.info("Copying %s", source)
        with partial.open("wb") as out, bar(source.name, size, "B", unit_scale=True) as progress:
            while chunk := stream.read(2**20):
                progress.update(out.write(chunk))


def _request(url: str, partial: Path, limit: int) -> None:
    import requests

    # Offsets count the file's own bytes, so the transfer must not be compressed.
    headers = {"Accept-Encoding": "identity"}
    if have := _size(partial):
        headers["Range"] = f"bytes={have}-"
    response = None
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and have:
                return  # Nothing is left to send. The checksum will tell whether that is right.
            answer = f"the server answered {status} {response.reason}"
            if status >= 500 or status in (408, 429):
                raise _Setback(answer)
            if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                raise _failure(url, partial, answer)
            if status == HTTPStatus.OK and have:
                log.info("The server cannot resume a download, so it starts over.")
                have = 0
            elif status == HTTPStatus.PARTIAL_CONTENT and not response.headers.get(
                "Content-Range", ""
            ).startswith(f"bytes {have}-"):
                partial.unlink(missing_ok=True)
                raise _Setback("the server sent another part of the file than was asked for")
            _receive(response, url, partial, have, limit)
    except requests.exceptions.SSLError:
        if response is not None:  # the certificate was accepted, and then the line broke
            raise _Setback("the secure connection was cut") from None
        cause = "the secure connection failed (behind a proxy, set REQUESTS_CA_BUNDLE)"
        raise _failure(url, partial, cause) from None
    except requests.RequestException as error:
        raise _Setback(_cause(error)) from None
    except ValueError as error:  # urllib3 on a malformed redirect or proxy address
        raise _failure(url, partial, _shown(str(error))) from None


def _receive(response: "Response", url: str, partial: Path, have: int, limit: int) -> None:
    name = url.rpartition("/")[2]
    # The whole file's size follows the slash of a Content-Range.
    size = response.headers.get("Content-Range") or response.headers.get("Content-Length", "")
    stated = re.search(r"(?:^|/)(\d+)$", size)
    total = int(stated[1]) if stated and "Content-Encoding" not in response.headers else None
    too_large = f"the server sends more than {limit // 2**20:,} MiB, too much for this file"
    if total is not None:
        check_space(partial.parent, total - _size(partial), name)
        if total > limit:
            raise _failure(url, partial, too_large)

    chunks = response.iter_content(_CHUNK)
    chunk = next(chunks, b"")
    # Look before opening the file, so that a login page cannot wipe out a partial download.
    if not have and chunk.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        cause = "the server sent an HTML page instead of the file, perhaps a login or an error"
        raise _failure(url, partial, cause)
    with (
        partial.open("ab" if have else "wb") as out,
        bar(name, total, "B", unit_scale=True, initial=have) as progress,
    ):
        while chunk and out.tell() <= limit:
            progress.update(out.write(chunk))
            chunk = next(chunks, b"")
    if _size(partial) > limit:
        partial.unlink()
        raise _failure(url, partial, too_large)
    if total is not None and _size(partial) < total:
        raise _Setback("the transfer was cut short")


def _cause(error: "RequestException") -> str:
    from requests import exceptions

    text = str(error).lower()
    if isinstance(error, exceptions.ProxyError):
        return "the proxy failed (see HTTP_PROXY, HTTPS_PROXY and NO_PROXY)"
    if isinstance(error, exceptions.Timeout) or "timed out" in text:
        return f"the connection timed out after {TIMEOUT_SECONDS:g} s without data"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "the transfer was cut short"
    if "refused" in text:
        return "the connection was refused"
    if "resolve" in text:
        return "the host's name is unknown, or this machine is offline"
    if isinstance(error, exceptions.ConnectionError):
        return "the connection failed"
    return _shown(str(error))


def _failure(url: str, partial: Path, cause: str) -> DataError:
    kept = f" The first {_size(partial):,} bytes are kept." if _size(partial) else ""
    fix = _OTHER_WAYS.format(folder=partial.parent)
    return DataError(f"Cannot download {_shown(url)}: {cause}.{kept} {fix}")


def _shown(text: str) -> str:
    """Keep a mirror's password out of logs."""
    return re.sub(r"//[^/\s]*@", "//", text)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
