"""Downloads from a loopback server that misbehaves in the ways real ones do."""

import errno
import hashlib
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from elmsign.datasets.builtin import Archive
from elmsign.datasets.disk import writing_to
from elmsign.datasets.download import fetch
from elmsign.datasets.download.archives import obtain
from elmsign.errors import DataError, UsageError

CONTENT = b"PK" + hashlib.shake_128(b"archive").digest(200_000)
SHA256 = "sha256:" + hashlib.sha256(CONTENT).hexdigest()
MD5 = "md5:" + hashlib.md5(CONTENT).hexdigest()
CUT = 2**15


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.seen.append((self.path, self.headers["Range"]))
        habit = server.habits.pop(0) if len(server.habits) > 1 else server.habits[0]
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if habit != "no ranges" else 0
        if isinstance(habit, int) or start >= len(CONTENT):
            return self.send_error(habit if isinstance(habit, int) else 416)
        if habit == "silence":
            return server.done.wait(5)
        if habit == "page":
            start = 0
        body = b"\n<!DOCTYPE html><p>Log in" if habit == "page" else CONTENT[start:]
        if habit == "other file":
            body = body[::-1]
        self.send_response(206 if start else 200)
        if start:
            first = 1 if habit == "wrong range" else start
            self.send_header("Content-Range", f"bytes {first}-{len(CONTENT) - 1}/{len(CONTENT)}")
        if habit != "no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: {"cut": CUT, "stall": CUT, "nothing": 0}.get(habit)])
        if habit == "stall":
            server.done.wait(5)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.habits, server.seen, server.waits = ["sound"], [], []
        server.done = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(fetch, "time", SimpleNamespace(sleep=server.waits.append))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.fixture
def closed_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}"


def get(url, folder, checksum=SHA256, accepted=None):
    archive = Archive("a.zip", url, len(CONTENT), (checksum,))
    with writing_to(folder, "elmsign download"):
        return obtain(archive, folder, None, [accepted or checksum], used_before=False)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("a.*")}


@pytest.mark.parametrize(
    ("habits", "ranges"),
    [
        (["sound"], [None]),
        (["no length"], [None]),
        ([500, 429, "sound"], [None] * 3),
        (["cut", "sound"], [None, CUT]),
        (["cut"], [None, *range(CUT, len(CONTENT), CUT)]),
        (["cut", "no ranges"], [None, CUT]),
        (["cut", "wrong range", "sound"], [None, CUT, None]),
    ],
)
def test_setbacks_end_in_the_right_file(server, tmp_path, habits, ranges):
    server.habits = habits
    assert get(server.url, tmp_path) == [SHA256]
    assert files(tmp_path) == {"a.zip": CONTENT}
    assert server.seen == [("/a.zip", start and f"bytes={start}-") for start in ranges]


@pytest.mark.parametrize(
    ("habit", "cause", "waits"),
    [
        (404, "404 Not Found", []),
        (403, "403 Forbidden", []),
        (500, "500 Internal Server Error, in 4 attempts", [1, 2, 4]),
        ("nothing", "cut short", [1, 2, 4]),
        ("page", "HTML page", []),
    ],
)
def test_a_failure_names_the_address_the_cause_and_a_fix(server, tmp_path, habit, cause, waits):
    server.habits = [habit]
    with pytest.raises(DataError, match=f"{server.url}/a.zip: .*{cause}.*--mirror"):
        get(server.url, tmp_path)
    assert server.waits == waits
    assert files(tmp_path) == {}


def test_a_stall_times_out_and_the_next_call_resumes(server, tmp_path, monkeypatch):
    server.habits = ["stall", "silence"]
    with monkeypatch.context() as patch:
        patch.setattr(fetch, "TIMEOUT_SECONDS", 0.25)
        with pytest.raises(DataError, match=r"timed out.*32,768 bytes are kept"):
            get(server.url, tmp_path)
    server.habits = ["page"]
    with pytest.raises(DataError, match="HTML"):
        get(server.url, tmp_path)
    assert files(tmp_path) == {"a.zip.partial": CONTENT[:CUT]}
    server.habits = ["sound"]
    get(server.url, tmp_path)
    assert server.seen[-1] == ("/a.zip", f"bytes={CUT}-")
    assert files(tmp_path) == {"a.zip": CONTENT}


def test_a_tls_error_in_mid_transfer_is_retried(server, tmp_path, monkeypatch):
    sound = requests.Response.iter_content

    def breaking(response, size):
        yield from islice(sound(response, size), 2 if len(server.seen) == 1 else None)
        if len(server.seen) == 1:
            raise requests.exceptions.SSLError("bad record mac")

    monkeypatch.setattr(requests.Response, "iter_content", breaking)
    assert get(server.url, tmp_path) == [SHA256]
    assert [start for _, start in server.seen] == [None, f"bytes={CUT}-"]


def test_a_failed_handshake_is_not_retried(server, tmp_path):
    with pytest.raises(DataError, match="secure connection failed"):
        get(server.url.replace("http", "https"), tmp_path)
    assert server.waits == []


def test_a_refused_connection_keeps_the_password_out(server, closed_url, tmp_path):
    with pytest.raises(DataError, match="refused") as caught:
        get(closed_url.replace("//", "//me:secret@"), tmp_path)
    assert "secret" not in str(caught.value)


def test_proxy_settings_are_honoured(server, closed_url, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    get(closed_url, tmp_path)
    assert server.seen == [(f"{closed_url}/a.zip", None)]
    monkeypatch.setenv("http_proxy", closed_url)
    with pytest.raises(DataError, match="proxy failed"):
        get(server.url, tmp_path / "other")


@pytest.mark.parametrize(
    ("partial", "requests"), [(CONTENT, 1), (b"other", 2), (CONTENT + b"x", 2)], ids="abc"
)
def test_any_partial_file_recovers(server, tmp_path, partial, requests):
    (tmp_path / "a.zip.partial").write_bytes(partial)
    get(server.url, tmp_path)
    assert files(tmp_path) == {"a.zip": CONTENT}
    assert len(server.seen) == requests


def test_the_publishers_md5_is_checked(server, tmp_path):
    assert get(server.url, tmp_path, MD5) == [SHA256, MD5]


def test_a_wrong_checksum_keeps_the_file_for_acceptance(server, tmp_path):
    server.habits, other = ["other file"], CONTENT[::-1]
    digest = hashlib.sha256(other).hexdigest()
    with pytest.raises(DataError) as caught:
        get(server.url, tmp_path, MD5)
    for part in (MD5, hashlib.md5(other).hexdigest(), "--checksums", f"{digest}  a.zip"):
        assert part in str(caught.value)
    assert files(tmp_path) == {"a.zip.unverified": other}
    get(server.url, tmp_path, MD5, accepted=f"sha256:{digest}")
    assert files(tmp_path) == {"a.zip": other}
    assert len(server.seen) == 1


def test_too_little_space_is_refused_before_writing(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(DataError, match=r"Not enough disk space.*a\.zip needs 0\.2 MiB"):
        get(server.url, tmp_path)
    assert files(tmp_path) == {}


def test_a_disk_that_fills_up_is_not_retried(server, tmp_path, monkeypatch):
    def full(path, *_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(DataError, match=r"No disk space.*Free some space"):
        get(server.url, tmp_path)
    assert len(server.seen) == 1


@pytest.mark.parametrize("habit", ["sound", "no length"])
def test_an_oversized_answer_is_dropped(server, tmp_path, habit):
    server.habits = [habit]
    with pytest.raises(DataError, match="too much for this file"):
        fetch.fetch(server.url, "a.zip", tmp_path / "a.zip.partial", limit=50_000)
    assert files(tmp_path) == {}


def test_mirror_spellings(tmp_path):
    folder = tmp_path / "größe 1"
    assert fetch.parse_mirror(str(folder)) == fetch.parse_mirror(folder.as_uri()) == folder
    assert fetch.parse_mirror("http://127.0.0.1:1/v1/") == "http://127.0.0.1:1/v1"
    for wrong in ("ftp://127.0.0.1/v1", "http://", "http://127.0.0.1:port", "http://["):
        with pytest.raises(UsageError, match="--mirror"):
            fetch.parse_mirror(wrong)
