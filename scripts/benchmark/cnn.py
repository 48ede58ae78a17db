"""Train a small CNN on GTSRB for a given wall time, and print its test accuracy as JSON.

It gets what the ELM gets: the boxes, jitter, mirror images and three views at test time.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Rows
from elmsign.features import view_warps
from elmsign.features.crops import crop_signs
from elmsign.machine import in_parallel, peak_memory_mib, threads

CROP, SIDE, BATCH = 40, 32, 64
ZOOM = 0.85
PEAK_RATE, WARM_UP = 4e-3, 0.15


def load(rows: Rows) -> Tensor:
    """(n, 3, CROP, CROP) bytes: each box with a tenth added on every side."""
    out = np.empty((len(rows), 3, CROP, CROP), np.uint8)

    def fill(part: slice) -> None:
        pictures = rows.read(part)
        out[part] = crop_signs(pictures, view_warps(1).repeat(len(pictures), 0), CROP, 0.1) + 0.5

    in_parallel(fill, len(rows), 64)
    return torch.from_numpy(out)


def network(classes: int) -> nn.Module:
    def stage(inputs: int, outputs: int) -> list[nn.Module]:
        convolve = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        # Pooling first leaves a quarter of the values to normalize.
        return [convolve, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]

    layers = [nn.Conv2d(3, 24, 5, stride=2, padding=2, bias=False), nn.BatchNorm2d(24), nn.ReLU()]
    layers += [*stage(24, 48), *stage(48, 96), nn.Flatten()]
    layers += [nn.Linear(96 * (SIDE // 8) ** 2, 192, bias=False), nn.BatchNorm1d(192), nn.ReLU()]
    layers += [nn.Dropout(0.2), nn.Linear(192, classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def inputs(crops: Tensor, transforms: Tensor) -> Tensor:
    """Warp by (n, 2, 3) affine maps, take logarithms and standardize each image."""
    grid = functional.affine_grid(transforms, [len(crops), 3, SIDE, SIDE], align_corners=False)
    x = functional.grid_sample(crops.float(), grid, padding_mode="border", align_corners=False)
    x = (x + 4).log()
    x -= x.mean((1, 2, 3), keepdim=True)
    x /= x.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3
    return x.contiguous(memory_format=torch.channels_last)


def jitter(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Random affine maps, some of them mirrors, and the labels of what they show."""
    turn, scale, x, y = torch.rand(4, len(labels)) * 2 - 1
    length = ZOOM * (0.12 * scale).exp()
    cos, sin = length * (0.17 * turn).cos(), length * (0.17 * turn).sin()
    twins = torch.from_numpy(GTSRB.mirrored)[labels]
    mirror = (twins >= 0) & (torch.rand(len(labels)) < 0.5)
    side = torch.where(mirror, -1, 1)
    transforms = torch.stack([side * cos, -sin, 0.1 * x, side * sin, cos, 0.1 * y], 1)
    return transforms.view(-1, 2, 3), torch.where(mirror, twins, labels)


def fit(rows: Rows, classes: int, deadline: float) -> tuple[nn.Module, int]:
    """One cycle of the learning rate, by the clock. Returns the network and the rows it saw."""
    crops, labels = load(rows), torch.from_numpy(rows.labels).long()
    model = network(classes)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    # Halfway to balanced classes.
    chances = labels.bincount()[labels] ** -0.5
    start, seen = time.perf_counter(), 0
    while True:
        for batch in torch.multinomial(chances, 200 * BATCH, replacement=True).split(BATCH):
            if (now := time.perf_counter()) >= deadline:
                return model, seen
            done = (now - start) / (deadline - start)
            rate = PEAK_RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            optimizer.param_groups[0]["lr"] = rate
            transforms, shown = jitter(labels[batch])
            outputs = model(inputs(crops[batch], transforms))
            optimizer.zero_grad()
            functional.cross_entropy(outputs, shown, label_smoothing=0.1).backward()
            optimizer.step()
            seen += BATCH


def predict(model: nn.Module, rows: Rows) -> Array:
    model.eval()
    views = [ZOOM * scale * torch.eye(2, 3) for scale in (0.93, 1, 1.07)]
    with torch.inference_mode():
        outputs = [
            torch.stack([model(inputs(crops, view.expand(len(crops), 2, 3))) for view in views])
            for crops in load(rows).split(256)
        ]
    return torch.cat(outputs, 1).sum(0).argmax(1).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True, help="wall time, loading included")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_num_threads(threads())
    dataset = open_dataset("gtsrb-images", data_dir=options.data_dir)
    assert dataset.test is not None

    # The first optimizer imports much of PyTorch, which should not use up the training time.
    torch.optim.AdamW(network(1).parameters())
    start = time.perf_counter()
    model, seen = fit(dataset.train, dataset.schema.outputs, start + options.seconds)
    cost = {"fit_seconds": time.perf_counter() - start, "peak_memory_mib": peak_memory_mib()}
    test = dataset.test()
    accuracy = float(np.mean(predict(model, test) == test.labels))
    print(json.dumps({"accuracy": accuracy, **cost, "rows_seen": seen}))


if __name__ == "__main__":
    main()
