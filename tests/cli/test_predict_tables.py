"""`predict` on a table with ids, and on an array of pictures."""

import io

import numpy as np
import pandas as pd
from tables import blobs, sets, write_table


def test_predict_repeats_the_ids_last(cli):
    table = pd.read_csv(write_table("a.csv", *blobs(60)))
    table.assign(Id=np.arange(60)).to_csv("a.csv", index=False)
    cli("train", *sets(dataset="a.csv", hidden=9, C=1))
    table[:2].assign(Id=["007", "12345678901234567890"]).to_csv("new.csv", index=False)
    lines = pd.read_csv(io.StringIO(cli("predict", "new.csv").out), dtype=str)
    assert list(lines) == ["row", "class_id", "name", "probability", "rank", "Id"]
    assert list(lines.Id) == ["007", "12345678901234567890"]


def test_predict_takes_an_array_of_pictures(cli):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).random((40, 8, 8)) / 2
    X[y == 1, :4] += 0.5
    np.savez("a.npz", X=X, y=y), np.save("new.npy", np.uint8(255 * X[:6]))
    cli("train", *sets(dataset="a.npz", features="pixels", hidden=60, C=1, weight_scale=0.05))
    lines = cli("predict", "new.npy", "--json").json
    assert [(line["row"], line["class_id"]) for line in lines] == list(enumerate(y[:6], 1))
