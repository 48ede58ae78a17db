import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tables import read_csv, sets

import elmsign
from elmsign.datasets import open_dataset


@pytest.fixture
def photos(tiny_data):
    rows = open_dataset("gtsrb-images", data_dir=tiny_data).test()
    Path("photos").mkdir()
    for name, picture in zip(rows.names, rows.read(), strict=True):
        Image.fromarray(picture.pixels).save(f"photos/{name}.PNG")
    return rows


def train(cli, **settings):
    return cli("train", *sets(dataset="gtsrb-images", **settings)).path


def test_fields_with_jitter_and_views(cli, photos):
    run = train(cli, augment=200, mirror=True, views=3, subset="even-frames")
    metrics = cli("eval", "--json").json
    assert metrics["accuracy"] > 0.7
    assert 0 < float(read_csv(run / "predictions.csv")[0]["probability"]) <= 1
    listed = list(csv.DictReader(io.StringIO(cli("predict", "photos").out)))
    assert list(listed[0])[:4] == ["file", "class_id", "name", "probability"]
    said = np.array([int(row["class_id"]) for row in listed])
    assert (said == photos.labels).mean() > 0.6
    np.testing.assert_array_equal(elmsign.load().predict([row["file"] for row in listed]), said)


@pytest.mark.parametrize("features", ["hog1", "pixels"])
def test_top_classes_and_unreadable_files(cli, photos, features):
    train(cli, features=features, hidden=200, C=1)
    top = cli("predict", "photos/00000.PNG", "--top", "99", "--json").json
    chances = [row["probability"] for row in top]
    assert (len(top), sum(chances)) == (43, pytest.approx(1, abs=1e-4))
    assert chances == sorted(chances, reverse=True)

    Path("photos/empty.jpg").touch()
    Path("photos/cut.png").write_bytes(Path("photos/00000.PNG").read_bytes()[:200])
    called = cli("predict", "photos", "absent.png", "--json", code=3)
    assert len(called.json) == len(photos)
    assert all(name in called.err for name in ("empty.jpg", "cut.png", "absent.png"))
    assert cli("predict", "photos/empty.jpg", "--json", code=3).json == []
    Path("nothing").mkdir()
    assert cli("predict", "nothing", code=3).out == ""


def test_a_model_of_downloaded_hog_names_the_preset(cli, photos):
    cli("train", "--config", "half", *sets(hidden=10))
    assert "fast.yaml" in cli("predict", "photos", code=2).err
