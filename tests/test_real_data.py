"""The headline accuracies, on the real data."""

import pytest
from tables import read_csv, record

import elmsign

pytestmark = pytest.mark.real_data


def accuracy(run, data_dir):
    metrics = elmsign.evaluate(run, data_dir=data_dir).metrics
    assert metrics["test_rows"] == 12630
    return metrics["accuracy"]


def test_the_published_run(real_data_dir):
    run = elmsign.train("half", data_dir=real_data_dir)
    assert record(run)["train_rows"] == 19605
    assert accuracy(run, real_data_dir) == pytest.approx(0.9194, abs=0.01)
    supports = [int(group["support"]) for group in read_csv(run / "group_accuracy.csv")]
    assert sorted(supports) == [360, 1500, 1770, 2040, 2790, 4170]


def test_all_rows(real_data_dir):
    run = elmsign.train("full", data_dir=real_data_dir)
    assert record(run)["train_rows"] == 39209
    assert accuracy(run, real_data_dir) >= 0.937


def test_the_fast_preset(real_data_dir):
    assert accuracy(elmsign.train("fast", data_dir=real_data_dir), real_data_dir) >= 0.99


def test_the_instant_preset_beats_people(real_data_dir):
    assert accuracy(elmsign.train("instant", data_dir=real_data_dir), real_data_dir) >= 0.99
