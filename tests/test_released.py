"""What the released code itself makes still works: it is taken from git and run."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from tables import blobs, read_csv

RELEASE = "622e241"
ROOT = Path(__file__).parents[1]
SWEEPS = """
import numpy as np, elmsign
SHARE = 0.5
def diagonal(s, p):
    return SHARE * np.diag(s.H.within.diagonal()) / p.C
elmsign.METHODS["diagonal"] = elmsign.Method(diagonal, keys=("C", "ridge"))
elmsign.ACTIVATIONS["softsign"] = lambda Z: Z / (1 + abs(Z))
small = {"dataset": "synthetic", "hidden": 9, "C": 1, "subset": 0.1}
grids = [
    {"method": ["elm", "raf", "kernel", "ielm-projected"], "activation": ["sine", "hardlim"]},
    {"method": ["elm", "diagonal"], "activation": ["softsign"], "threads": [1]},
]
sys.modules[elmsign.sweep.__module__].write_plots = lambda _, panels: [[] for _ in panels]
for number, grid in enumerate(grids):
    for out in (None, f"named-{number}"):
        print(elmsign.sweep(small, grid=grid, out=out))
"""
ESTIMATORS = """
import pickle, elmsign
from tables import blobs
X, y = blobs()
kinds = [{"hidden": 20}, {"hidden": 300, "activation": "relu"}, {"method": "kernel"}]
kinds += [{"hidden": 20, "method": "raf"}]
fitted = [elmsign.ELMClassifier(**kind).fit(X, y) for kind in kinds]
sys.stdout.buffer.write(pickle.dumps([(e, e.decision_function(X)) for e in fitted]))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASE, "elmsign"], capture_output=True
    )
    if archive.returncode:
        pytest.skip("this copy has no git history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def run(package, script):
    check = f"import elmsign; assert elmsign.__file__.startswith({str(package)!r})"
    Path("script.py").write_text("import sys\n" + script)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(package), str(ROOT / "tests")])}
    subprocess.run([sys.executable, "-c", check], env=env, check=True)
    return subprocess.check_output([sys.executable, "script.py"], env=env)


def test_sweeps_are_found_again_and_resume(released):
    folders = run(released, SWEEPS).decode().split()
    before = [read_csv(f"{folder}/results.csv") for folder in folders]
    for folder in folders:
        Path(folder, "fits/00001.json").unlink()
    assert run(ROOT, SWEEPS).decode().split() == folders
    for folder, then in zip(folders, before, strict=True):
        now = read_csv(f"{folder}/results.csv")
        assert now[0].items() >= then[0].items()
        assert now[1]["fit_seconds"] != then[1]["fit_seconds"]
        assert now[1]["accuracy"] == then[1]["accuracy"]


def test_a_pickled_estimator_predicts_and_learns_on(released):
    X, y = blobs()
    for estimator, outputs in pickle.loads(run(released, ESTIMATORS)):
        np.testing.assert_allclose(estimator.decision_function(X), outputs, atol=1e-9)
        np.testing.assert_allclose(
            clone(estimator).fit(X, y).decision_function(X), outputs, atol=1e-6
        )
        if estimator.method != "kernel":
            assert estimator.partial_fit(*blobs(seed=1)).score(X, y) > 0.8
