import numpy as np
import pytest

from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, sides
from elmsign.detection.detector import Found
from elmsign.scoring.coco import mean_average_precisions


def by_pycocotools(scenes, found):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")

    def listed(k, corners, labels, scores):
        boxes = np.hstack([corners[:, :2], sides(edges(corners))]).tolist()
        return [
            {"image_id": k, "category_id": c, "bbox": b, "area": b[2] * b[3], "score": s}
            for b, c, s in zip(boxes, labels.tolist(), scores.tolist(), strict=True)
        ]

    signs = [a for k, s in enumerate(scenes) for a in listed(k, s.boxes, s.labels, s.labels)]
    truth = coco.COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": k} for k in range(len(scenes))],
        "categories": [{"id": c} for c in range(4)],
        "annotations": [sign | {"id": k, "iscrowd": 0} for k, sign in enumerate(signs, 1)],
    }
    truth.createIndex()
    boxes = [
        a for k, f in enumerate(found) for a in listed(k, f.corners, f.labels, f.probabilities)
    ]
    scorer = cocoeval.COCOeval(truth, truth.loadRes(boxes), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[:3]


@pytest.mark.parametrize("seed", range(8))
def test_the_figures_equal_those_of_pycocotools_with_ties_repeats_and_crowded_scenes(seed):
    rng, scenes, found = np.random.default_rng(seed), [], []
    for signs, count in zip([0, 1, 3, 6, 6, 4], [3, 0, 9, 20, 20, 400], strict=True):
        starts = rng.integers(0, 6, (signs + 2, 2))
        boxes = np.hstack([starts, starts + rng.integers(9, 16, starts.shape)])
        labels, near = rng.integers(3, size=len(boxes)), rng.integers(len(boxes), size=count)
        named = np.where(rng.random(count) < 0.8, labels[near], rng.integers(4, size=count))
        corners = boxes[near] + rng.integers(-3, 4, (count, 4)) / 2
        scenes.append(Scene("", boxes[:signs], labels[:signs], None))
        found.append(Found(corners, named, rng.integers(1, 9, count) / 8))
    ours = mean_average_precisions(scenes, found)
    assert 0 < ours.mean() < ours[0] < 1
    assert [ours.mean(), ours[0], ours[5]] == pytest.approx(
        by_pycocotools(scenes, found), abs=1e-12
    )
