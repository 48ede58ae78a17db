"""Another detector's boxes on a user's scenes: the pairing of classes, `compare` and the page."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from elmsign.datasets.classes import Classes
from elmsign.scoring.boxes import FALSE_ALARM, HIT, curve, swap_test
from elmsign.scoring.class_pairs import paired

NAMES = ("give_way", "speed-limit-30", "Fermata")


@pytest.fixture
def score(cli):
    """Scores boxes on 12 scenes, each with one sign at 10, 10, 29, 29."""
    Path("own").mkdir()
    for k in range(12):
        Image.new("RGB", (60, 40), (k, 0, 0)).save(f"own/{k}.png")
    Path("own/gt.txt").write_text(
        "".join(f"{k}.png;10;10;29;29;{NAMES[k % 3]}\n" for k in range(12))
    )

    def scored(names, *flags, out="out", x=10, code=0):
        rows = [f"{k}.png,{x},10,{x + 19},29,{names[k % 3]},0.8" for k in range(12)]
        Path("p.csv").write_text("\n".join(["file,x1,y1,x2,y2,name,score", *rows]))
        given = "--predictions", "p.csv", "--dataset", "own", "--out", out, "--json"
        return cli("eval", *given, *flags, code=code)

    return scored


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "theirs;ours\nFERMATA;stop\n"),
        ("m.txt", "stop,Fermata"),
        ("m.yaml", "Fermata: stop"),
    ],
)
def test_names_match_however_they_are_spelled_and_a_map_pairs_the_rest(score, name, text):
    said = ("Give Way", "speed limit 30", "stop")
    assert "no class 'stop'" in score(said, code=3).err
    Path(name).write_text(text)
    assert score(said, "--class-map", name).json["map50_95"] == 1


def test_a_map_may_join_classes_on_either_side_and_the_lone_ones_are_named():
    Path("m.csv").write_text("limit,30\nlimit,50\nleft,bend\nright,bend\n")
    signs = Classes((0, 1, 2, 3), ("limit", "left", "right", "lights"))
    boxes = Classes((0, 1, 2, 3), ("30", "50", "bend", "stop"))
    p = paired(signs, boxes, Path("m.csv"), np.full(4, -1))
    assert [p.classes.names[k] for k in p.of_boxes] == ["limit", "limit", "left + right", "stop"]
    assert (p.of_signs.tolist(), p.lone_signs, p.lone_boxes) == ([0, 1, 1, 3], ["lights"], ["stop"])


def test_a_loose_box_passes_map50_alone_and_a_wrong_name_keeps_recall_any_class(score):
    m = score(NAMES, "--min-map50", "1", x=16).json  # an overlap of 14/26
    assert (m["map"], m["map50"], m["map50_95"]) == (0, 1, pytest.approx(0.1))
    m = score(NAMES[::-1], "--min-map50", "0.5", code=1).json
    assert (m["recall"], m["recall_any_class"]) == (pytest.approx(1 / 3), 1)


def test_compare_and_the_page_take_detectors(cli, score):
    score(NAMES, out="good")
    score(NAMES[::-1], out="bad")
    assert "bad is worse than good" in cli("compare", "good", "bad").out
    assert cli("compare", "good", "good", "--json").json["runs"][1]["against_first"]["scene_p"] == 1
    # As a4667f1 wrote it.
    m = json.loads(Path("good/metrics.json").read_bytes())
    later = ("map50", "map50_95", "recall_any_class", "unpaired_classes", "test_groups")
    Path("good/metrics.json").write_text(json.dumps({k: m[k] for k in m if k not in later}))
    page = cli("report", "bad", "good").path.read_text(encoding="utf-8")
    assert "good is better than bad" in page and "--min-probability" in page
    assert page.count("taken for ") == 8 and "<td>33.33%</td><td>8</td><td>0.667</td>" in page


def test_the_swap_test_agrees_with_trying_every_swap():
    rng, units = np.random.default_rng(0), np.arange(40) % 5
    second, chances = np.arange(40) >= 20, rng.integers(1, 9, 40) / 8
    hits = rng.random(40) < np.where(second, 0.7, 0.4)

    def change(swap):
        side = second ^ (swap >> units & 1).astype(bool)
        return abs(np.subtract(*(curve(chances[s], hits[s], 40).area for s in (side, ~side))))

    exact = np.mean([change(swap) >= change(0) - 1e-12 for swap in range(32)])
    outcomes, kinds = np.where(hits, HIT, FALSE_ALARM), np.full(40, "a")
    assert 0 < exact < 1
    assert swap_test({"a": 40}, kinds, units, chances, outcomes, second) == pytest.approx(
        exact, abs=0.04
    )
