"""Loose frames, unknown pictures and a class from five pictures, on drawn signs."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from tables import record, sets

import elmsign
from elmsign.arrays import Picture
from elmsign.features.alignment import BOX, CELL, REACH, SCANNED, TILE
from elmsign.features.framing import candidates
from elmsign.model.looking import Bars

MARKS = {
    "bar": [(25, 50, 75, 50)],
    "post": [(50, 25, 50, 75)],
    "cross": [(30, 30, 70, 70), (30, 70, 70, 30)],
    "roof": [(28, 65, 50, 30), (50, 30, 72, 65)],
    "rails": [(38, 27, 38, 73), (62, 27, 62, 73)],
}
KNOWN = sorted(list(MARKS)[:4])


def background(rng, width, height):
    coarse = rng.integers(60, 190, (2 + height // 12, 2 + width // 12, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def photo(name, rng, margins=(0.11,) * 4):
    """A round sign on a blotchy ground, with margins as shares of its side."""
    sign, side = Image.new("RGBA", (100, 100)), int(rng.integers(48, 64))
    pen = ImageDraw.Draw(sign)
    pen.ellipse((0, 0, 99, 99), "white", "red", 11)
    for line in MARKS[name]:
        pen.line(line, "black", 11)
    sign = sign.rotate(rng.uniform(-5, 5)).resize((side, side))
    left, top, right, bottom = (round(side * margin) for margin in margins)
    ground = background(rng, left + side + right, top + side + bottom)
    ground.paste(sign, (left, top), sign)
    return np.asarray(ground)


def save(root, names, count, rng):
    for name, number in np.ndindex(len(names), count):
        (root / names[name]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo(names[name], rng)).save(root / names[name] / f"{number}.png")
    return root


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    from elmsign.features.banks import BANKS, Bank
    from elmsign.features.fields import Fields

    folder = tmp_path_factory.mktemp("signs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, zoom in ("near", 0.7), ("far", 0.9):
            patch.setitem(BANKS, name, Bank((Fields(5, 32, 4, 0.5),), 24, zoom, aligned=True))
        signs = save(folder / "signs", KNOWN, 100, np.random.default_rng(0))
        keys = {"banks": ["near", "far"], "augment": 400, "mirror": True, "subset": 0.9, "C": 1}
        yield elmsign.train(keys, dataset=signs, precision="int8", keep_statistics=True).resolve()


def test_a_sign_is_found_anywhere_in_a_loose_oblong_frame(run):
    rng, model, labels = np.random.default_rng(1), elmsign.load(run), np.arange(40) % 4
    photos = [photo(KNOWN[label], rng, rng.random(4)) for label in labels]
    assert np.mean(model.predict(photos) == labels) >= 0.95
    as_they_are = model.members[0].outputs(np.array([Picture(p) for p in photos]), model.views)
    assert np.mean(as_they_are.argmax(axis=1) == labels) < 0.85
    assert model.known([photo(name, rng) for name in KNOWN * 10]).mean() >= 0.9


def test_a_sign_is_found_anywhere_in_a_frame_of_six_to_one(run):
    rng, model, labels = np.random.default_rng(4), elmsign.load(run), np.arange(12) % 4
    photos = []
    for label, share in zip(labels, np.linspace(0, 1, len(labels)), strict=True):
        square = photo(KNOWN[label], rng, (0.5,) * 4)
        before = round(share * 5 * len(square))
        # The wall is plain, since this small model takes many a blotch for a sign.
        photos.append(
            np.pad(square, [(0, 0), (before, 5 * len(square) - before), (0, 0)], "median")
        )
    assert np.sum(model.predict(photos) == labels) >= 11


def test_an_upright_frame_has_the_sign_among_its_candidates(run):
    aligner = elmsign.load(run).members[0].encoder.extractor.aligner
    pixels = photo("bar", np.random.default_rng(6), (0.5, 9, 0.5, 2))
    side, places = pixels.shape[1] / 2, candidates(Picture(pixels), aligner)[0]
    boxes = np.array([place.box for place in places]) / side
    assert abs(boxes - (0.5, 9, 1.5, 10)).max(axis=1).min() < 0.15


def test_scanning_a_tile_is_near_to_aligning_each_of_its_windows(run):
    aligner = elmsign.load(run).members[0].encoder.extractor.aligner
    image = Image.fromarray(photo("cross", np.random.default_rng(5), (0.6,) * 4))
    pixels, corners = np.asarray(image.resize((TILE, TILE))), 2 + CELL * np.arange(SCANNED)
    boxes = [(x, y, x + BOX - 1, y + BOX - 1) for y in corners for x in corners]
    expected = aligner(np.array([Picture(pixels, box) for box in boxes]))[:, list(REACH)]
    found = aligner.scan(pixels.transpose(2, 0, 1)[None].astype(np.float32)).reshape(-1, 3)
    assert abs(found - expected).mean() < 0.25 * expected.std()


def test_blanks_noise_and_backgrounds_are_not_known(run, cli):
    rng = np.random.default_rng(2)
    others = [np.full((side, side + 3, 3), shade, np.uint8) for side, shade in [(1, 0), (60, 255)]]
    others += [rng.integers(256, size=(side, 70, 3), dtype=np.uint8) for side in (2, 70, 900)]
    others += [np.asarray(background(rng, 90, 70)) for _ in range(15)]
    assert not elmsign.load(run).known(others).any()
    for name, pixels in ("blank", others[1]), ("sign", photo("bar", rng)):
        Image.fromarray(pixels).save(f"{name}.png")
    lines = list(csv.reader(io.StringIO(cli("predict", "blank.png", "sign.png", "--run", run).out)))
    assert [line[-1] for line in lines] == ["known", "false", "true"]
    assert cli("predict", "blank.png", "--run", run, "--json").json[0]["known"] is False
    with pytest.raises(elmsign.UsageError, match="with pixels"):
        elmsign.load(run).predict([np.zeros((0, 5, 3), np.uint8)])


def test_an_earlier_model_leaves_known_empty(cli):
    Image.new("RGB", (30, 30)).save("a.png")
    old = Path(__file__).parents[1] / "frozen/1/run-fields"
    assert cli("predict", "a.png", "--run", old).out.splitlines()[1].endswith(",1,")


def test_the_bars_are_quantiles_of_the_signs_named_right():
    top = np.r_[np.linspace(0, 1, 1001), [-0.5] * 50]
    labels = np.r_[[0] * 1001, [1] * 50]
    bars = Bars.from_held_out(np.c_[top, top - 1], labels)
    assert (bars.known, bars.sure) == pytest.approx((0.01, 0.05), abs=0.0011)


@pytest.mark.parametrize("forget", [0, 0.1])
def test_a_new_class_from_five_pictures(run, cli, forget):
    rng, before = np.random.default_rng(3), elmsign.load(run)
    new = save(Path("new"), ["rails"], 5, rng)
    step = cli("train", "--continue-from", run, *sets(dataset=new, forget=forget)).path
    model, facts = elmsign.load(step), record(step)
    assert (facts["train_rows"], facts["engine"].startswith("int8")) == (5, not forget)
    assert (model.temperature, model.bars) == (before.temperature, before.bars)
    assert np.mean(model.predict([photo("rails", rng) for _ in range(20)]) == 4) >= 0.9
    metrics = cli("eval", "--json").json
    assert metrics["accuracy"] >= 0.98 and metrics["seen_rows"] == 0
