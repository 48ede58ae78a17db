"""Rows in order: nothing later trains for something earlier."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import read_csv, sets

import elmsign
from elmsign.datasets import splits
from elmsign.datasets.rows import Schema, rows_of

QUICK = {"task": "regression", "label_column": "y", "activation": "sigmoid", "hidden": 10}


def ordered(seed):
    """With ties, a gap and perhaps groups."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(40, size=200) if seed % 2 else None
    rows = rows_of(Schema("table"), np.zeros((200, 1)), np.zeros(200, int), groups)
    return replace(rows, order=rng.integers(70, size=200), gap=int(rng.integers(6)))


@pytest.mark.parametrize("seed", range(10))
def test_every_split_tests_on_later_rows_after_the_gap(seed):
    rows = ordered(seed)
    folds = [splits.split_by_fold(rows, k, 4, seed) for k in range(1, 5)]
    for train, test in *folds, splits.split_by_share(rows, 0.2, seed):
        assert train.order.max() < test.order.min() and not {*train.groups} & {*test.groups}
        assert (rows.order < test.order.min()).sum() - len(train) >= rows.gap
    tested = np.concatenate([test.index for _, test in folds])
    assert len({*tested}) == len(tested)
    if not seed % 2:
        assert {*tested} == {*rows.index[rows.order >= folds[0][1].order.min()]}
    numbers = splits.fold_numbers(rows, 5, seed)
    assert {*numbers} == {splits.NEVER_HELD, 0}
    assert rows.order[numbers < 0].max() < np.quantile(rows.order, 0.85)


@pytest.fixture
def series():
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=100)
    frame = pd.DataFrame({"day": days, "x": rng.normal(size=100), "y": rng.normal(size=100)})
    frame.sample(frac=1, random_state=0).to_csv("rows.csv", index=False)
    return frame


def test_an_ordered_regression_is_set_beside_the_previous_row(cli, series):
    cli("train", *sets(dataset="rows.csv", order_column="day", order_gap=7, **QUICK), "--out", "r")
    metrics = cli("eval", "--json").json
    assert metrics["naive_rmse"] == pytest.approx(np.sqrt((series.y.diff()[80:] ** 2).mean()))
    days = sorted(row["order"][:10] for row in read_csv("r/predictions.csv"))
    assert days == list(series.day[80:].astype(str))
    assert cli("inspect", "--config", "r/config.yaml", "--json").json["train_rows"] == 73
    assert "previous row" in cli("eval").out
    assert "Over time" in cli("report", "--thesis", "tex").path.read_text(encoding="utf-8")
    assert Path("tex/r-time.png").exists()


def test_auto_validates_on_the_latest_training_rows(series, monkeypatch):
    from elmsign.fit.feed import Feed

    held, held_out = [], Feed.held_out

    def noted(feed, fold):
        rows = held_out(feed, fold)
        held.extend(feed.rows.order[rows])
        fitted = feed.rows.order[feed.folds != fold]
        assert not len(rows) or (feed.rows.order[rows].min() - fitted.max()) == pd.Timedelta(days=4)
        return rows

    monkeypatch.setattr(Feed, "held_out", noted)
    elmsign.train(QUICK, dataset="rows.csv", order_column="day", order_gap=3)
    assert max(held) == series.day[76]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"order_gap": 3}, "needs rows in order"),
        ({"order_column": "day", "validation": "loo"}, "later rows train"),
        ({"order_column": "day", "order_gap": 90}, "smaller `order_gap`"),
    ],
)
def test_keys_that_cannot_keep_the_order_are_refused(series, keys, cause):
    with pytest.raises(elmsign.UsageError, match=cause):
        elmsign.train(QUICK | keys, dataset="rows.csv")
