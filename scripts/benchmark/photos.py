"""Loose frames, unknown signs and new classes, for a run of `fast` with `keep_statistics`.

It needs gtsrb-images, gtsdb and belgium. Without --test it reads only their training parts, and the
run should then be one on a fold.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import elmsign
from elmsign.arrays import Array, Picture
from elmsign.datasets import open_dataset
from elmsign.datasets.builtin.belgium import NOT_IN_GTSRB
from elmsign.datasets.rows import Rows
from elmsign.datasets.scenes import Scene, open_scenes
from elmsign.model import Model
from elmsign.runs import folder as runs
from elmsign.scoring.rows import scored_rows

SMALLEST_SIGN, BACKGROUNDS_A_SCENE, NEW_CLASSES, EXAMPLES = 32, 3, 10, 5


def bare(pictures: Sequence[Array]) -> Array:
    return np.array([Picture(np.ascontiguousarray(pixels)) for pixels in pictures], object)


def without_boxes(rows: Rows) -> Array:
    return bare([picture.pixels for picture in rows.read()])


def look(model: Model, pictures: Array) -> tuple[Array, Array]:
    outputs, known = model.look(pictures)
    return outputs.argmax(axis=1), np.array(known)


def cut_out(scenes: Sequence[Scene]) -> tuple[Array, Array, Array, Array]:
    """Loosely framed signs with their labels, patches without a sign, and the scenes, shrunk."""
    rng, signs, labels, patches, whole = np.random.default_rng(0), [], [], list[Array](), []
    for scene in scenes:
        pixels = scene.read()
        for box, label in zip(scene.boxes, scene.labels, strict=True):
            if min(size := box[2:] - box[:2] + 1) >= SMALLEST_SIGN:
                margins = rng.random(4) * np.r_[-size, size]
                x1, y1, x2, y2 = np.rint(box + margins).clip(0).astype(int)
                signs.append(pixels[y1 : y2 + 1, x1 : x2 + 1].copy())
                labels.append(label)
        wanted = len(patches) + BACKGROUNDS_A_SCENE
        while len(patches) < wanted:
            size = np.exp(rng.uniform(np.log(32), np.log(250)) + rng.uniform(-0.15, 0.15, 2))
            x, y = low = (rng.random(2) * (pixels.shape[1::-1] - size)).astype(int)
            high = low + size.astype(int)
            if not ((scene.boxes[:, :2] < high) & (scene.boxes[:, 2:] >= low)).all(axis=1).any():
                patches.append(pixels[y : high[1], x : high[0]].copy())
        small = Image.fromarray(pixels)
        small.thumbnail((512, 512), Image.Resampling.LANCZOS)  # as predict reads a file
        whole.append(np.asarray(small))
    return bare(signs), np.array(labels), bare(patches), bare(whole)


def oblong_frames(scenes: Sequence[Scene]) -> tuple[Array, Array]:
    """Frames of 6:1 with one sign anywhere in them, a third to 0.9 of their height, and labels."""
    rng, frames, labels = np.random.default_rng(1), [], []
    for scene in scenes:
        for box, label in zip(scene.boxes, scene.labels, strict=True):
            size, before = box[2:] - box[:2] + 1, rng.random(2)
            extent = size.max() * rng.uniform(1.1, 3) * np.array([6, 1])
            low = np.rint(box[:2] - before * (extent - size)).astype(int)
            high = low + extent.astype(int)
            inside = ((scene.boxes[:, :2] < high) & (scene.boxes[:, 2:] >= low)).all(axis=1)
            if size.min() < SMALLEST_SIGN or inside.sum() > 1 or low.min() < 0:
                continue
            frame = scene.read()[low[1] : high[1], low[0] : high[0]]
            if frame.shape[1::-1] == tuple(high - low):
                frames.append(frame.copy())
                labels.append(label)
    return bare(frames), np.array(labels)


def new_classes(run: runs.Run, signs: Rows, belgian: Rows, patches: Array, data_dir: Path) -> None:
    """The classes with the most poles, each learned apart from its first five pictures."""
    poles = {c: len(set(belgian.groups[belgian.labels == c])) for c in NOT_IN_GTSRB}
    pictures, lines = signs.read(), []

    def on_gtsrb(model: Model) -> Array:
        chances = model.predict_proba(pictures)
        return 100 * np.array(
            [np.mean(chances.argmax(axis=1) == signs.labels), chances.max(axis=1).mean()]
        )

    before = on_gtsrb(run.model())
    for label in sorted(poles, key=poles.__getitem__, reverse=True)[:NEW_CLASSES]:
        rows = belgian.take(belgian.labels == label)
        rows = rows.take(np.random.default_rng(label).permutation(len(rows)))
        others = without_boxes(rows.take(~np.isin(rows.groups, rows.groups[:EXAMPLES])))
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "new", "new sign")).mkdir(parents=True)
            for number, picture in enumerate(rows.read(slice(EXAMPLES))):
                Image.fromarray(picture.pixels).save(folder / f"{number}.png")
            out = Path(scratch, "run")
            elmsign.train(
                continue_from=run.folder, dataset=folder.parent, out=out, data_dir=data_dir
            )
            model, seconds = elmsign.load(out), runs.open_run(out).record.fit_seconds
        new = len(model.classes) - 1
        said, known = look(model, patches)
        share = 100 * np.mean(look(model, others)[0] == new)
        lines.append(
            [share, *on_gtsrb(model) - before, 100 * np.mean(known & (said == new)), seconds]
        )
        print(f"  {belgian.schema.classes.names[label]}: {share:.1f}% of {len(others)}", flush=True)
    share, accuracy, probability, drawn, seconds = np.mean(lines, axis=0)
    print(f"new classes: {share:.1f}% right on other poles; {drawn:.1f}% of backgrounds become one")
    print(f"GTSRB then: accuracy {accuracy:+.3f} points, mean probability {probability / 100:+.4f}")
    print(f"a step takes {seconds:.2f} s, and the first fit took {run.record.fit_seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--parts", nargs="+", default=["frames", "classes"])
    parser.add_argument("--every", type=int, default=1, help="take every n-th GTSRB picture")
    options, data_dir = parser.parse_args(), runs.data_folder(None)
    run, gtsdb = runs.open_run(options.run), open_scenes("gtsdb", data_dir)
    if not (options.test or run.config.fold):
        parser.error("This run is scored on GTSRB's test set. Add --test, or train on a fold.")
    model, belgium = run.model(), open_dataset("belgium", data_dir=data_dir)
    signs = scored_rows(run, model, data_dir).rows.take(slice(None, None, options.every))
    scenes = gtsdb.test if options.test else gtsdb.train
    belgian = belgium.rows_to_score() if options.test else belgium.train
    loose, labels, patches, whole = cut_out(scenes)
    if "frames" in options.parts:
        boxed = np.mean(model.predict(signs.read()) == signs.labels)
        print(f"GTSRB with its boxes: {boxed:.2%} right")
        unknown = without_boxes(belgian.take(np.isin(belgian.labels, NOT_IN_GTSRB)))
        for name, pictures, truth in (
            ("GTSRB without boxes", without_boxes(signs), signs.labels),
            ("loose frames", loose, labels),
            ("frames of 6:1", *oblong_frames(scenes)),
            ("backgrounds", patches, None),
            ("Belgian signs without a class", unknown, None),
        ):
            start = time.perf_counter()
            said, known = look(model, pictures)
            each = 1000 * (time.perf_counter() - start) / len(said)
            right = "" if truth is None else f"{np.mean(said == truth):.2%} right, "
            print(f"{name} ({len(said):,}): {right}{known.mean():.2%} known, {each:.2f} ms each")
        fair = [not k or c in s.labels for c, k, s in zip(*look(model, whole), scenes, strict=True)]
        print(f"whole scenes ({len(fair)}): {np.mean(fair):.2%} named right or not known")
    if "classes" in options.parts:
        new_classes(run, signs, belgian, patches[::3], data_dir)


if __name__ == "__main__":
    main()
