import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import tiny_mirror
from click.testing import CliRunner

from elmsign.cli import main
from elmsign.datasets.catalog import ARCHIVES

MIRROR = os.environ.get("ELMSIGN_MIRROR")
CHECKSUMS = os.environ.get("ELMSIGN_CHECKSUMS")


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.keywords and not MIRROR:
            item.add_marker(pytest.mark.skip(reason="ELMSIGN_MIRROR is not set"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in its own folder, without the caller's settings."""
    monkeypatch.chdir(tmp_path)
    for name in ("MIRROR", "CHECKSUMS", "DATA_DIR", "RUNS_DIR", "DEBUG"):
        monkeypatch.delenv(f"ELMSIGN_{name}", raising=False)
    monkeypatch.setenv("ELMSIGN_CACHE", str(tmp_path_factory.getbasetemp() / "features"))


@dataclass
class Called:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def path(self):
        return Path(self.out.strip())


def call(*arguments, code=0):
    """Run the command line in this process, and check its exit code."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "ELMSIGN_DEBUG" not in result.stderr, result.stderr
    return Called(result.exit_code, result.stdout, result.stderr)


@pytest.fixture(scope="session")
def cli():
    return call


def _downloaded(folder, mirror, checksums, names=ARCHIVES):
    sums = ["--checksums", checksums] if checksums else []
    call("download", *names, "--data-dir", folder, "--mirror", mirror, *sums)
    return folder


@pytest.fixture(scope="session")
def tiny_data_dir(tmp_path_factory):
    mirror = tiny_mirror.build(tmp_path_factory.mktemp("mirror"))
    return _downloaded(tmp_path_factory.mktemp("data"), mirror, mirror / "SHA256SUMS")


@pytest.fixture
def tiny_data(tiny_data_dir, monkeypatch):
    """Small generated stand-ins for every built-in data set, as the default data folder."""
    monkeypatch.setenv("ELMSIGN_DATA_DIR", str(tiny_data_dir))
    return tiny_data_dir


@pytest.fixture(scope="session")
def real_data_dir(tmp_path_factory):
    listed = Path(MIRROR) / "SHA256SUMS"
    checksums = CHECKSUMS or (listed if listed.exists() else None)
    return _downloaded(
        tmp_path_factory.mktemp("real"), MIRROR, checksums, ["gtsrb-hog", "gtsrb-images"]
    )
