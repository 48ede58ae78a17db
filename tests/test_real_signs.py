"""The presets `belgium` and `detector`, on the real data. The mirror may lack their archives."""

from pathlib import Path

import pytest
from conftest import CHECKSUMS, MIRROR, call

import elmsign
from elmsign.datasets.catalog import ARCHIVES
from elmsign.datasets.scenes import open_scenes
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.learning import VERIFIER_C, Material, learn

pytestmark = pytest.mark.real_data


@pytest.fixture
def downloaded(tmp_path):
    def download(name):
        if not all(Path(MIRROR, archive.name).exists() for archive in ARCHIVES[name]):
            pytest.skip(f"the mirror does not hold {name}")
        listed = CHECKSUMS or Path(MIRROR, "SHA256SUMS")
        sums = ["--checksums", listed] if Path(listed).exists() else []
        call("download", name, "--data-dir", tmp_path / "data", "--mirror", MIRROR, *sums)
        return tmp_path / "data"

    return download


def test_the_belgium_preset(downloaded):
    data_dir = downloaded("belgium")
    run = elmsign.train("belgium", data_dir=data_dir, banks=["painted"], augment=4000)
    metrics = elmsign.evaluate(run, data_dir=data_dir).metrics
    assert metrics["test_rows"] == 2520 and metrics["accuracy"] >= 0.975


def test_a_detector_from_a_fifth_of_the_training_scenes(downloaded, monkeypatch):
    monkeypatch.setattr("elmsign.detection.learning.NEGATIVES", 0)
    monkeypatch.setattr("elmsign.detection.examples.MOST_COPIES", 6000)
    gtsdb = open_scenes("gtsdb", downloaded("gtsdb"))
    material = Material(gtsdb.train[::5], gtsdb.classes, gtsdb.origin)
    detector = learn(material, VERIFIER_C, 0).detector
    signs = hits = boxes = 0
    for scene in gtsdb.test[::4]:
        found = detector(scene.read(), 0.5)
        overlaps = jaccard(edges(scene.boxes), edges(found.corners))
        signs, boxes = signs + len(scene.boxes), boxes + len(found.corners)
        hits += (overlaps.max(1, initial=0) > 0.6).sum()
    assert hits >= 0.85 * signs and boxes - hits <= 6
