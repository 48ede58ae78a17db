"""Measure the preset `pictures` on folders of your choice, or a backbone on some of CIFAR-10."""

import argparse
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import elmsign
from elmsign.datasets import open_dataset
from elmsign.datasets.pictures import pictures_under, subfolders
from elmsign.features import Extractor
from elmsign.machine import cpu_name
from elmsign.model.pretrained import open_backbone

STEPS = 5


def preset(o: argparse.Namespace) -> None:
    print("| data | accuracy, % | fit, s | hpelm's half fits | peak MiB |\n" + "|---" * 5 + "|")
    for folder in o.folders:
        run = elmsign.train("pictures", dataset=folder, out=o.out / folder.name, resume=True)
        record = json.loads((run / "train.json").read_text())
        seconds, peak = record["fit_seconds"], record["peak_memory_mib"]
        elmsign.evaluate(run)
        accuracy = 100 * json.loads((run / "metrics.json").read_text())["accuracy"]
        figures = f"{accuracy:.2f} | {seconds:.0f} | {seconds / o.hpelm_seconds:.1f} | {peak:,.0f}"
        print(f"| {folder.name} | {figures} |")


def copied(classes: list[Path], count: int, to: Path) -> Path:
    """The first pictures of each class."""
    for folder in classes:
        (to / folder.name).mkdir(parents=True, exist_ok=True)
        for picture in pictures_under(folder)[:count]:
            shutil.copyfile(picture, to / folder.name / picture.name)
    return to


def backbone(o: argparse.Namespace) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    classes = subfolders(o.cifar / "train")
    train = copied(classes, 500, o.out / "train")
    test = copied(subfolders(o.cifar / "test"), o.test_rows // len(classes), o.out / "held")
    keys = {"backbone": o.backbone, "overwrite": True}
    start = time.perf_counter()
    run = elmsign.train(dataset=train, test_dataset=test, out=o.out / "one", **keys)
    print(f"train took {time.perf_counter() - start:.0f} s.", flush=True)

    extractor = Extractor("backbone", backbone=open_backbone(o.backbone))
    rows, held = (open_dataset(folder, data_dir=o.out).train for folder in (train, test))
    X, held_X = extractor(rows.read()), extractor(held.read())

    def predicted(run: Path) -> np.ndarray:
        """From the features at hand, which a stored model would compute again."""
        (member,) = elmsign.load(run).members
        encoder = replace(member.encoder, extractor=None)
        return member.readout(member.layer(encoder(held_X))).argmax(axis=1)

    peer = Pipeline([("scale", StandardScaler()), ("fit", LogisticRegression(max_iter=300))])
    grid = {"scale__with_std": [True, False], "fit__C": np.logspace(-3, 0, 7)}
    tuned = GridSearchCV(peer, grid, cv=3).fit(X, rows.labels)
    print(f"elmsign: {(predicted(run) == held.labels).mean():.2%}")
    print(f"logistic regression with {tuned.best_params_}: {tuned.score(held_X, held.labels):.2%}")

    C = json.loads((run / "train.json").read_text())["C"]
    earlier = None
    for k, some in enumerate(np.array_split(np.array(classes), STEPS)):
        step = copied(list(some), 500, o.out / f"classes{k}")
        # The step's own pictures stand in as its test set, so that all of them are trained on.
        how = {"dataset": step, "test_dataset": step, "C": C, "keep_statistics": True}
        earlier = elmsign.train(out=o.out / f"step{k}", continue_from=earlier, **how, **keys)
    assert earlier
    same = (predicted(earlier) == predicted(run)).sum()
    print(f"In {STEPS} steps, {same:,} of {len(held):,} predictions are those of one fit.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-pictures"))
    sections = parser.add_subparsers(required=True)
    (first := sections.add_parser("preset")).set_defaults(measure=preset)
    first.add_argument("folders", nargs="+", type=Path, help="each with a test set of its own")
    first.add_argument("--hpelm-seconds", type=float, required=True, help="from benchmark.sh")
    (second := sections.add_parser("backbone")).set_defaults(measure=backbone)
    second.add_argument("cifar", type=Path, help="train/ and test/, with a folder a class")
    second.add_argument("--backbone", default="timm/resnet18.a1_in1k")
    second.add_argument("--test-rows", type=int, default=10000)
    options = parser.parse_args()
    print(cpu_name())
    options.measure(options)


if __name__ == "__main__":
    main()
