"""Try three ways past GTSRB's last errors, on three folds of its training tracks.

Every picture is held out once, and the test set is never read. Each idea is added to the same ELM.
Its control adds as much of something ordinary: more jittered rows, or another bank of fields.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import helper
from safetensors.numpy import load_file
from scipy.linalg import blas, cho_factor, cho_solve
from scipy.special import expit

from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.datasets.rows import Rows
from elmsign.datasets.splits import fold_numbers, some_frames
from elmsign.features import fit_extractor, plan_jitter
from elmsign.features.crops import crop_signs
from elmsign.features.drawings import repainted, speed_limit
from elmsign.features.jitter import no_warps
from elmsign.fit.fitting import regress
from elmsign.model.export_graph import IR_VERSION, OPSET, Graph, Tensor
from elmsign.model.networks import FAMILIES, Layers
from elmsign.progress import slices

FOLDS, CLASSES = 3, 43
LIMITS = {0: 20, 1: 30, 2: 50, 3: 60, 4: 70, 5: 80, 7: 100, 8: 120}
NARROW = 0.5
"""The second solve decides where the two leading outputs are closer than this."""
Extract = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Sample:
    pictures: Array
    warps: Array
    labels: Array
    folds: Array

    def features(self, extract: Extract) -> Array:
        parts = slices("features", len(self.labels), 256)
        return np.vstack([extract(self.pictures[part], self.warps[part]) for part in parts])


class Ridge:
    """The statistics of each fold, with a constant input for the bias."""

    def __init__(self, H: Array, sample: Sample) -> None:
        T = 2 * np.eye(CLASSES, dtype=np.float32)[sample.labels] - 1
        H = np.column_stack([H, np.ones(len(H), np.float32)])
        parts = [(H[sample.folds == k], T[sample.folds == k]) for k in range(FOLDS)]
        self.sums = [(blas.ssyrk(1, H.T), H.T @ T) for H, T in parts]


def held_out(H: Array, folds: Array, C: float, *ridges: Ridge) -> Array:
    """Each row's outputs, by the other folds' statistics."""
    Y = np.empty((len(H), CLASSES))
    for k in range(FOLDS):
        others = [sums for ridge in ridges for j, sums in enumerate(ridge.sums) if j != k]
        G, R = (np.add.reduce(parts, dtype=float) for parts in zip(*others, strict=True))
        G[np.diag_indices(len(G) - 1)] += 1 / C
        beta = cho_solve(cho_factor(G, overwrite_a=True), R).astype(np.float32)
        Y[folds == k] = H[folds == k] @ beta[:-1] + beta[-1]
    return Y


def by_pairs(Y: Array, H: Array, folds: Array, train_H: Array, train: Sample, C: float) -> Array:
    """The outputs, with each narrow lead averaged with that of an ELM for the two classes alone."""
    Y, leading = Y.copy(), np.sort(np.argsort(-Y, axis=1)[:, :2], axis=1)
    narrow = np.flatnonzero(np.ptp(np.take_along_axis(Y, leading, 1), axis=1) < NARROW)
    cases = np.column_stack([folds, leading])[narrow]
    for fold, a, b in np.unique(cases, axis=0):
        rows = narrow[(cases == (fold, a, b)).all(axis=1)]
        theirs = np.isin(train.labels, (a, b)) & (train.folds != fold)
        t, mean = np.where(train.labels[theirs] == a, 1.0, -1.0), train_H[theirs].mean(axis=0)
        X = train_H[theirs] - mean
        K = blas.ssyrk(1, X.T, trans=1) + np.eye(len(X), dtype=np.float32) / C
        alpha = cho_solve(cho_factor(K), (t - t.mean()).astype(np.float32))
        lead = 2 * ((H[rows] - mean) @ (X.T @ alpha) + t.mean())
        Y[rows, a] += (lead - (Y[rows, a] - Y[rows, b])) / 2
    return Y


def early_layers(weights: Path) -> Extract:
    """ResNet-18 up to its second stage, on the sign at 48 pixels: 128 maps, pooled to 5×5."""
    import onnxruntime

    early = {k: v for k, v in load_file(weights).items() if not k.startswith(("layer3", "layer4"))}
    graph, resnet = Graph(), next(iter(FAMILIES.values()))
    resnet(Tensor(graph, "x", np.dtype(np.float32)), Layers(early))
    del graph.nodes[-2:]  # the pooling of the whole map
    maps = Tensor(graph, graph.nodes[-1].output[0], np.dtype(np.float32))
    maps.op("AveragePool", name="y", kernel_shape=[2, 2])
    x, y = (helper.make_tensor_value_info(name, 1, None) for name in "xy")
    network = helper.make_model(
        helper.make_graph(graph.nodes, "early", [x], [y], initializer=graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(network.SerializeToString(), options)

    def extract(pictures: Array, warps: Array) -> Array:
        x = crop_signs(pictures, warps, 48, -0.05, damaged=True)
        x = (x - x.mean((1, 2, 3), keepdims=True)) / (x.std((1, 2, 3), keepdims=True) + 1)
        cells = np.sqrt(session.run(None, {"x": x})[0])
        # As long as a row of fields, so that one C serves both.
        cells *= 3.5 / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-3)
        return cells.reshape(len(x), -1)

    return extract


def report(name: str, Y: Array, rows: Rows, before: Array | None = None) -> None:
    """The loss counts a narrow win as part of an error, and damps each track."""
    wrong, right = Y.argmax(axis=1) != rows.labels, np.eye(CLASSES, dtype=bool)[rows.labels]
    margins = Y[right] - np.where(right, -np.inf, Y).max(axis=1)
    loss = np.log1p(np.bincount(rows.groups, expit(-margins / 0.15))).sum()
    errors = np.bincount(rows.groups, wrong)
    earlier = (
        errors if before is None else np.bincount(rows.groups, before.argmax(1) != rows.labels)
    )
    limits = wrong[np.isin(rows.labels, list(LIMITS))].sum()
    figures = (
        wrong.sum(),
        limits,
        int(errors.max()),
        (errors < earlier).sum(),
        (errors > earlier).sum(),
    )
    print("", name, *figures, f"{loss:.0f}", "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--data-dir", type=Path, default=Path("data"))
    option("--ideas", nargs="+", default=["drawings", "pairs", "backbone"])
    option("--bank", default="light")
    option("--frames", type=int, default=10)
    option("--augment", type=int, default=12000)
    option("--drawings", type=int, default=4000)
    option("--C", type=float, default=0.2)
    option("--seed", type=int, default=0)
    o = parser.parse_args()
    rows = open_dataset("gtsrb-images", data_dir=o.data_dir).train
    pictures, folds = rows.read(), fold_numbers(rows, FOLDS, 0)
    rng, used = np.random.default_rng(o.seed), some_frames(rows, o.frames).index

    def sample(which: Array, warps: Array, labels: Array) -> Sample:
        return Sample(pictures[which], warps, labels, folds[which])

    def jittered(which: Array, count: int, mirrored: Array | None = None) -> tuple[Array, ...]:
        chosen, labels, warps = plan_jitter(
            rows.labels[which], count, int(rng.integers(999)), mirrored
        )
        return which[chosen], warps, labels

    def fields(seed: int) -> Extract:
        return fit_extractor("fields", o.bank, rng.choice(pictures, 2000), seed, regress)

    plain = used, no_warps(len(used)), rows.labels[used]
    more = jittered(used, o.augment, rows.schema.classes.mirrored)
    train = sample(*map(np.concatenate, zip(plain, more, strict=True)))
    everything = sample(rows.index, no_warps(len(rows)), rows.labels)

    def learned(extract: Extract) -> tuple[Array, Array, Ridge, Array]:
        H = everything.features(extract)
        train_H = np.vstack([H[used], sample(*more).features(extract)])
        ridge = Ridge(train_H, train)
        return H, train_H, ridge, held_out(H, folds, o.C, ridge)

    print("| | errors | of speed limits | most in a track | tracks better | worse | loss |")
    print("|---" * 7 + "|")
    H, train_H, ridge, Y = learned(extract := fields(o.seed))
    report(f"`{o.bank}`", Y, rows)
    if "drawings" in o.ideas:
        limits = sample(*jittered(np.flatnonzero(np.isin(rows.labels, list(LIMITS))), o.drawings))
        labels = rng.permutation(limits.labels)
        signs = zip(limits.pictures, labels, strict=True)
        drawn = np.array([repainted(p, speed_limit(LIMITS[k], rng), rng) for p, k in signs])
        for name, extra in [
            ("drawn speed limits", Sample(drawn, limits.warps, labels, limits.folds)),
            ("control: jittered speed limits", limits),
        ]:
            added = Ridge(extra.features(extract), extra)
            report(name, held_out(H, folds, o.C, ridge, added), rows, Y)
    if "pairs" in o.ideas:
        report("a solve for the leading pair", by_pairs(Y, H, folds, train_H, train, o.C), rows, Y)
    if "backbone" in o.ideas:
        from huggingface_hub import hf_hub_download

        weights = Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        for name, other in [
            ("ResNet-18's early layers", early_layers(weights)),
            ("control: a second bank of fields", fields(o.seed + 1)),
        ]:
            report(name, (Y + learned(other)[-1]) / 2, rows, Y)


if __name__ == "__main__":
    main()
