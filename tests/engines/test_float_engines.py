import numpy as np
import pytest
import torch
from tables import blobs, sets

from elmsign import ELMClassifier
from elmsign.elm.hidden import no_layer, random_layer
from elmsign.engines import pytorch
from elmsign.engines.choice import Engine

DEVICES = ["cpu", "torch-cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("device", DEVICES)
def test_sums_do_not_depend_on_chunks_merges_or_solves(device, seed, monkeypatch):
    monkeypatch.setattr(pytorch, "BLOCK", 100)
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(1, 200), rng.integers(1, 600)
    activation = ["sigmoid", "sine", "hardlim", "tanh", "relu", "raf", None][seed % 7]
    layer = random_layer(5, width, activation, 1, seed) if activation else no_layer(5)
    X, labels = rng.normal(size=(rows, 5)), np.sort(rng.integers(3, size=rows))
    a = rng.uniform(0.1, 2, rows)
    untouched = X.copy()

    total, other = (Engine("float64", device).sums(layer, 4) for _ in range(2))
    for part in np.split(np.arange(rows), np.unique(rng.integers(1, rows + 1, 5))):
        if len(part):
            sums = total if rng.random() < 0.5 else other
            sums.add(X[part[0] : part[-1] + 1], labels[part], a[part])
            sums.solve(1.0, np.ones((layer.width, 1)))
    # The state is the same for every float engine, so it may pass through another.
    relay = Engine("float64").sums(layer, 4)
    relay.merge(other.state())
    total.merge(relay.state())

    np.testing.assert_array_equal(X, untouched)
    H = layer(X)
    centred = H - a @ H / a.sum()
    scatter = centred.T @ (a[:, None] * centred)
    np.testing.assert_allclose(np.tril(total.scatter()), np.tril(scatter), atol=1e-9)
    assert total.mean_diagonal() == pytest.approx(scatter.diagonal().mean(), abs=1e-9)
    np.testing.assert_allclose(total.class_sums, np.eye(4)[labels].T * a @ H, atol=1e-9)
    B = rng.normal(size=(layer.width, 2))
    expected = np.linalg.solve(scatter + 0.5 * np.eye(layer.width), B)
    np.testing.assert_allclose(total.solve(0.5, B), expected, atol=1e-8)


@pytest.mark.parametrize("method", ["elm", "weighted", "raf", "gelm", "ielm-projected"])
@pytest.mark.parametrize("device", DEVICES[1:])
def test_pytorch_in_float32_agrees_with_float64(device, method):
    X, y = blobs(3000)
    exact = ELMClassifier(80, C=1, method=method).fit(X, y)
    other = ELMClassifier(80, C=1, method=method, device=device, precision="float32").fit(X, y)
    np.testing.assert_allclose(other.decision_function(X), exact.decision_function(X), atol=1e-3)


def test_no_gpu(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "device: cpu" in cli("train", "--config", "demo", *sets(device="cuda"), code=3).err


def test_too_little_gpu_memory(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**20, 2**30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 0)
    assert "1 MiB are free" in cli("train", "--config", "demo", *sets(device="cuda"), code=3).err


def test_pytorch_multiplies_without_tf32_and_leaves_the_users_choice(monkeypatch):
    seen = []
    monkeypatch.setattr(
        pytorch.TorchSums,
        "_add_square",
        lambda *_: seen.append(torch.get_float32_matmul_precision()),
    )
    torch.set_float32_matmul_precision("high")
    try:
        Engine("float32", "torch-cpu").sums(no_layer(2), 1).add(np.eye(2), np.zeros(2, int))
        assert (seen, torch.get_float32_matmul_precision()) == (["highest"], "high")
    finally:
        torch.set_float32_matmul_precision("highest")
