"""`download` and `open_dataset` together, with a folder as the mirror."""

import errno
import hashlib
import json
import logging
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny_mirror
from caps import capped
from damage import damaged

from elmsign.datasets import download, open_dataset, prepared
from elmsign.datasets.catalog import ARCHIVES
from elmsign.datasets.download import fetch
from elmsign.errors import DataError, UsageError

TRAINING, LABELS = "GTSRB_Final_Training_HOG.zip", "GTSRB_Final_Test_GT.zip"
FIRST = "GTSRB/Final_Training/HOG/HOG_01/00000/00000_00000.txt"


@pytest.fixture(autouse=True)
def no_publishers(monkeypatch, caplog):
    """Only a mirror folder may be used here."""
    caplog.set_level(logging.INFO, "elmsign")
    monkeypatch.setattr(fetch, "_request", lambda url, *_: pytest.fail(url))


@pytest.fixture
def mirror(tmp_path):
    return tiny_mirror.build(tmp_path / "mirror", classes=2)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "dätä folder"


def get(data, mirror, *names, **options):
    download(names, data_dir=data, mirror=mirror, checksums=mirror / "SHA256SUMS", **options)


def values(data, features=None):
    dataset = open_dataset("gtsrb-hog", data_dir=data, features=features)
    parts = dataset.train, dataset.test()
    return [(rows.read().tobytes(), rows.labels.tolist(), rows.names.tolist()) for rows in parts]


def state(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in files}


def test_opening_before_a_download_names_the_command(data):
    with pytest.raises(DataError, match=r"Run `elmsign download orl --data-dir .*dätä folder"):
        open_dataset("orl", data_dir=data)
    assert not data.exists()


def test_a_second_call_does_nothing_and_says_so(data, mirror, caplog):
    get(data, mirror)
    before = state(data)
    get(data, mirror)
    download(data_dir=data)
    assert caplog.text.count("(unofficial data). Nothing to do") == 2
    assert state(data) == before


def test_data_is_official_only_if_every_archive_is(data, mirror, monkeypatch):
    def digest(name, algorithm="sha256"):
        return hashlib.new(algorithm, (mirror / name).read_bytes()).hexdigest()

    with pytest.raises(DataError, match="wrong checksum"):
        download(data_dir=data, mirror=mirror)
    published = [
        replace(
            a, size=(mirror / a.name).stat().st_size, checksums=(f"md5:{digest(a.name, 'md5')}",)
        )
        for a in ARCHIVES["gtsrb-hog"]
    ]
    monkeypatch.setitem(ARCHIVES, "gtsrb-hog", published)
    download(data_dir=data, mirror=mirror)
    dataset = open_dataset("gtsrb-hog", data_dir=data)
    assert dataset.origin == "official"
    assert dataset.checksums == {a.name: digest(a.name) for a in published}

    tiny_mirror.edit(mirror / LABELS, lambda members: members.update(readme=b"new"))
    (mirror / "SHA256SUMS").write_text(f"{digest(LABELS)}  {LABELS}")
    get(data, mirror)
    assert open_dataset("gtsrb-hog", data_dir=data).origin == "unofficial"


def test_archives_put_there_by_hand_are_used_and_never_lost(data, mirror):
    shutil.copytree(mirror, data)
    (data / LABELS).write_bytes(b"cut short")
    with pytest.raises(DataError, match=r"(?s)wrong checksum.*delete it"):
        download(data_dir=data, checksums=data / "SHA256SUMS")
    (mirror / TRAINING).unlink()
    get(data, mirror)
    assert (data / f"{LABELS}.replaced").read_bytes() == b"cut short"
    assert len(open_dataset("gtsrb-hog", data_dir=data).train) == 24


def test_other_hog_sets_come_on_request_or_on_first_use(data, mirror):
    get(data, mirror, features=["hog2"])
    assert open_dataset("gtsrb-hog", data_dir=data, features="hog3").train.read().shape[1] == 2916
    (data / TRAINING).unlink()
    assert values(data, "hog2") != values(data, "hog1")
    (data / "prepared/gtsrb-hog/hog3-train.rows").unlink()
    with pytest.raises(DataError, match=r"is missing.*download gtsrb-hog --features hog3"):
        values(data, "hog3")
    download(data_dir=data, mirror=mirror, features=["hog3"])
    assert len(values(data, "hog3")) == 2
    with pytest.raises(UsageError, match="gtsrb-images"):
        values(data, "fields")


def test_new_archives_replace_every_prepared_set_but_bad_ones_nothing(data, mirror):
    get(data, mirror, features=["hog2"])
    opened, before = open_dataset("gtsrb-hog", data_dir=data), values(data)
    tiny_mirror.edit(mirror / TRAINING, lambda members: members.update({FIRST: b"1\n"}))
    with pytest.raises(DataError, match="too short"):
        get(data, mirror)
    assert values(data) == before

    ones = dict.fromkeys([FIRST, FIRST.replace("HOG_01", "HOG_02")], b"1\n" * 1568)
    tiny_mirror.edit(mirror / TRAINING, lambda members: members.update(ones))
    get(data, mirror)
    for features in ("hog1", "hog2"):
        dataset = open_dataset("gtsrb-hog", data_dir=data, features=features)
        assert (dataset.train.read()[0] == 1).all()
    assert dataset.checksums != opened.checksums
    with pytest.raises(DataError, match="has changed"):
        opened.train.read()


@pytest.mark.parametrize("name", ["gtsrb-hog", "gtsrb-images"])
def test_rows_are_read_in_any_order_from_any_thread(data, mirror, name):
    get(data, mirror, name)
    rows = pickle.loads(pickle.dumps(open_dataset(name, data_dir=data).train))

    def read(which):
        return [getattr(row, "pixels", row).tobytes() for row in rows.read(which)]

    whole, random = read(slice(None)), np.random.default_rng(0)
    orders = [random.integers(len(rows), size=size) for size in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, orders)) == [[whole[k] for k in order] for order in orders]


def test_the_test_rows_are_opened_only_on_request(data, mirror):
    get(data, mirror)
    (data / "prepared/gtsrb-hog/hog1-test.rows").unlink()
    dataset = open_dataset("gtsrb-hog", data_dir=data)
    with pytest.raises(DataError, match=r"missing.*elmsign download"):
        dataset.test()


@pytest.mark.parametrize("file", ["hog1-train.rows", "hog1-test.rows", "manifest.json"])
def test_damage_is_never_misread_and_download_repairs_it(data, mirror, file):
    get(data, mirror)
    path, sound = data / "prepared/gtsrb-hog" / file, values(data)
    content, refused = path.read_bytes(), 0
    # Damage to the reversed bytes falls mostly on the index at the end.
    copies = [b"", *damaged(content, 40), *(copy[::-1] for copy in damaged(content[::-1], 40))]
    for number, copy in enumerate(copies):
        path.write_bytes(copy)
        try:
            with capped(5, 256):
                assert values(data) == sound
        except DataError as error:
            refused += 1
            assert "elmsign download" in str(error) or "Upgrade" in str(error)
            if number % 20 == 0 and "Upgrade" not in str(error):
                listed = mirror / "SHA256SUMS" if file == "manifest.json" else None
                download(data_dir=data, checksums=listed)
                assert values(data) == sound
    assert refused > 60


def test_a_newer_format_asks_for_an_upgrade_and_is_left_alone(data, mirror):
    get(data, mirror)
    (data / "prepared/gtsrb-hog/manifest.json").write_text(json.dumps({"format_version": 99}))
    before = state(data)
    for call in (lambda: values(data), lambda: get(data, mirror)):
        with pytest.raises(DataError, match="Upgrade elmsign"):
            call()
    assert state(data) == before


def test_a_kill_at_any_step_leaves_nothing_that_looks_finished(data, mirror, monkeypatch):
    """A copy of the folder before each move is what a kill at that moment would leave."""
    remains, move = [], Path.replace

    def copy_then_move(path, target):
        copy = data.with_name(f"killed {len(remains)}")
        remains.append(shutil.copytree(data, copy, ignore=shutil.ignore_patterns("*.lock")))
        return move(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_move)
        get(data, mirror, features=["hog2"])
    assert len(remains) == 8
    for step, folder in enumerate(remains):
        if step < 6:
            with pytest.raises(DataError, match="has not been downloaded"):
                values(folder)
        get(folder, mirror)
        assert not list(folder.rglob("*.partial"))
        assert values(folder) == values(data)
        assert values(folder, "hog2") == values(data, "hog2")
        assert state(folder).keys() == state(data).keys()


def test_calls_at_once_do_the_work_once(data, mirror, caplog):
    def job(_):
        get(data, mirror)
        return values(data, "hog2")

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(job, range(3))
    assert others == [first, first]
    assert [caplog.text.count(f"Preparing gtsrb-hog (hog{n})") for n in (1, 2)] == [1, 1]


def test_a_read_only_folder_serves_what_it_has(data, mirror, monkeypatch):
    get(data, mirror)
    sound = values(data)

    # Permission bits would not stop root.
    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    for call in ("open", "mkdir"):
        monkeypatch.setattr(os, call, refuse)
    monkeypatch.setattr(Path, "mkdir", refuse)
    get(data, mirror)
    assert values(data) == sound
    with pytest.raises(DataError, match=r"read-only.*owner to run `elmsign download.*hog2"):
        values(data, "hog2")


def test_space_is_checked_before_fetching_and_before_preparing(data, mirror, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(DataError, match=r"downloading gtsrb-hog needs 1,142\.4 MiB"):
        download(data_dir=data)
    shutil.copytree(mirror, data, dirs_exist_ok=True)
    with pytest.raises(DataError, match="preparing gtsrb-hog needs"):
        get(data, mirror)


@pytest.mark.parametrize(
    ("raised", "expected"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Full"), DataError)],
)
def test_a_stop_while_preparing_cleans_up(data, mirror, monkeypatch, raised, expected):
    def write_half(path, *_):
        path.write_bytes(b"half")
        raise raised

    monkeypatch.setattr(prepared, "write_store", write_half)
    with pytest.raises(expected):
        get(data, mirror)
    assert state(data / "prepared") == {}


@pytest.mark.real_data
def test_the_real_images_have_the_published_counts(real_data_dir):
    dataset = open_dataset("gtsrb-images", data_dir=real_data_dir)
    assert (len(dataset.train), len(dataset.test())) == (39209, 12630)
    assert len(set(dataset.train.groups)) == 1307
    assert (dataset.train.frames % 2 == 0).sum() == 19605
    assert dataset.test().labels[:3].tolist() == [16, 1, 38]
