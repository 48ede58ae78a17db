"""Train a small CNN on GTSRB for a given wall time, and print its accuracy as JSON.

It gets what the ELM gets: the boxes, the native crops, the same jitter and damage, and mirror
images. It also gets three views at test time, and bfloat16 where the CPU has it.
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
from elmsign.datasets.rows import Rows
from elmsign.datasets.splits import fold_numbers
from elmsign.features import plan_jitter, view_warps
from elmsign.features.crops import crop_signs
from elmsign.machine import in_parallel, peak_memory_mib, threads

CROP, SIDE, BATCH, ROUND = 38, 32, 64, 1024
PEAK_RATE, WARM_UP = 4e-3, 0.15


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


def inputs(pictures: Array, warps: Array) -> Tensor:
    """The middle of each of the ELM's crops, as standardized logarithms."""
    middle = slice((CROP - SIDE) // 2, (CROP + SIDE) // 2)

    def crop(part: slice) -> Array:
        crops = crop_signs(pictures[part], warps[part], CROP, 0.1, damaged=True)
        x = np.log(4 + crops[..., middle, middle])
        x -= x.mean((1, 2, 3), keepdims=True)
        return (x / (x.std((1, 2, 3), keepdims=True) + 1e-3)).transpose(0, 2, 3, 1)

    x = np.concatenate(in_parallel(crop, len(pictures), 128))
    return torch.from_numpy(x).permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)


def draw(rows: Rows, jittered: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A shuffled round of inputs and labels: plain rows, and jittered ones as the ELM has them."""
    seed, mirrored = int(rng.integers(2**63)), rows.schema.classes.mirrored
    sources, labels, warps = plan_jitter(rows.labels, jittered, seed, mirrored)
    plain, order = rng.integers(len(rows), size=ROUND - jittered), rng.permutation(ROUND)
    sources, labels = np.r_[sources, plain][order], np.r_[labels, rows.labels[plain]][order]
    warps = np.pad(warps, ((0, len(plain)), (0, 0)))[order]
    return inputs(rows.read(sources), warps), torch.from_numpy(labels).long()


def step(model: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor, labels: Tensor) -> None:
    with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
        loss = functional.cross_entropy(model(x), labels, label_smoothing=0.1)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def fit(rows: Rows, seconds: float, share: float, seed: int) -> tuple[nn.Module, int]:
    """One cycle of the learning rate, by the clock. Returns the network and the rows it saw."""
    start, seen, rng = time.perf_counter(), 0, np.random.default_rng(seed)
    # A long fit sees each picture many times, and a short one has no time to read them all.
    rows = rows.in_memory() if seconds > 10 else rows
    model = network(rows.schema.outputs)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    while True:
        x, labels = draw(rows, round(share * ROUND), rng)
        for batch in zip(x.split(BATCH), labels.split(BATCH), strict=True):
            if (done := (time.perf_counter() - start) / seconds) >= 1:
                return model.eval(), seen
            rate = PEAK_RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            optimizer.param_groups[0]["lr"] = rate
            step(model, optimizer, *batch)
            seen += BATCH


def predict(model: nn.Module, pictures: Array) -> Array:
    """Each picture's class position."""
    with torch.inference_mode():
        outputs = [
            torch.stack([model(inputs(part, np.tile(v, (len(part), 1)))) for v in view_warps(3)])
            for part in np.split(pictures, range(256, len(pictures), 256))
        ]
    return torch.cat(outputs, 1).sum(0).argmax(1).numpy()


def load(path: Path, classes: int = 43) -> nn.Module:
    """The network that --out stored."""
    model = network(classes)
    model.load_state_dict({name: torch.tensor(array) for name, array in np.load(path).items()})
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--seconds", type=float, required=True, help="wall time, loading included")
    option("--jitter", type=float, default=0.5, help="the share of rows that are jittered")
    option("--fold", action="store_true", help="score a third of the training tracks instead")
    option("--out", type=Path, help="an .npz file for the weights")
    option("--seed", type=int, default=0)
    option("--data-dir", type=Path, default=Path("data"))
    o = parser.parse_args()
    torch.manual_seed(o.seed)
    torch.set_num_threads(threads())
    dataset = open_dataset("gtsrb-images", data_dir=o.data_dir)
    assert dataset.test is not None
    held = (fold_numbers(dataset.train, 3, 0) == 0) & o.fold

    # The first step imports and compiles much, which should not use up the training time.
    blank = torch.zeros(BATCH, 3, SIDE, SIDE).contiguous(memory_format=torch.channels_last)
    model = network(dataset.schema.outputs)
    step(model, torch.optim.AdamW(model.parameters()), blank, torch.zeros(BATCH).long())
    start = time.perf_counter()
    model, seen = fit(dataset.train.take(~held), o.seconds, o.jitter, o.seed)
    cost = {"fit_seconds": time.perf_counter() - start, "peak_memory_mib": peak_memory_mib()}
    if o.out:
        np.savez(o.out, **{name: value.numpy() for name, value in model.state_dict().items()})
    test = dataset.train.take(held) if o.fold else dataset.test()
    accuracy = float(np.mean(predict(model, test.read()) == test.labels))
    print(json.dumps({"accuracy": accuracy, **cost, "rows_seen": seen}))


if __name__ == "__main__":
    main()
