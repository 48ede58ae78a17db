"""What is decided about a table's columns, and on which rows."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_data import open_own

from elmsign.datasets import open_dataset
from elmsign.datasets.own import frame_inputs, new_rows
from elmsign.errors import DataError, UsageError

N = 200
RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame({"a": RANDOM.normal(size=N)})
SORTED = np.arange(N) // 100
REGRESSION = {"task": "regression", "label_column": "y"}


def saved(table, name="t.csv"):
    table.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("x", [np.arange(N), np.sort(RANDOM.choice(900, N, replace=False))])
def test_a_sorted_whole_number_that_the_target_depends_on_is_an_input(x):
    table = NOISE.assign(t=x, y=x + RANDOM.normal(0, x.std() / 10, N))
    assert open_own(saved(table), **REGRESSION).schema.columns == ("a", "t")


def test_a_row_number_is_left_out_where_the_table_is_sorted_by_its_target():
    path = saved(NOISE.assign(t=np.arange(N), y=np.arange(N) // 25))
    assert open_own(path, **REGRESSION).schema.left_out == (("t", "numbers the rows"),)
    assert open_own(path, giveaways="keep", **REGRESSION).schema.columns == ("a", "t")


@pytest.mark.parametrize("categories", ["auto", ("state",)])
def test_fifty_states_in_shuffled_rows_are_inputs(categories):
    state = RANDOM.integers(50, size=N)
    table = NOISE.assign(state=[f"S{k}" for k in state], label=state % 2)
    assert open_own(saved(table), categories=categories).schema.sources == ("a", "state")


SHUFFLED = RANDOM.permutation(N)


@pytest.mark.parametrize(
    ("counter", "rows"),
    [
        (np.arange(N), slice(None)),
        (np.arange(N), SHUFFLED),
        (np.arange(N) % 100, slice(None)),
        (np.arange(N) / 50, slice(None)),
        (1000 * SORTED + np.arange(N), SHUFFLED),
    ],
)
def test_the_training_rows_alone_show_a_row_number(counter, rows):
    path = saved(NOISE.assign(c=counter, label=SORTED).iloc[rows])
    data, index = open_dataset(path, data_dir="."), np.sort(RANDOM.permutation(N)[:150])
    assert data.inferred(index).schema.left_out == (("c", "numbers the rows"),)
    assert data.inferred(index) is data.inferred(index[1:])


def test_test_rows_decide_nothing():
    labels, index, schemas = RANDOM.integers(2, size=N), np.arange(150), []
    table = NOISE.assign(copy=labels, town=["Ulm", "Bonn"] * 75 + ["Jena"] * 50, late=np.nan)
    table.loc[150:, "late"] = 1.5
    for tested in labels[150:], 1 - labels[150:]:
        path = saved(table.assign(label=np.r_[labels[:150], tested]))
        schemas.append(open_dataset(path, data_dir=".", categories="auto").inferred(index).schema)
    assert schemas[0] == schemas[1]
    assert schemas[0].columns == ("a", "town=Bonn", "town=Ulm")
    assert schemas[0].left_out == (("copy", "repeats the label"), ("late", "is empty"))


def test_words_that_begin_with_digits_stop_no_table(caplog):
    table = NOISE.assign(
        deck=RANDOM.choice(["1st", "2nd", "3rd"], N),
        drive=RANDOM.choice(["4WD", "2WD"], N),
        when=[f"{1 + k % 28:02} 01 2018 00:00" for k in range(N)],
        load=[f"{500 * (1 + k % 6)} kg" for k in range(N)],
        label=RANDOM.integers(2, size=N),
    )
    assert dict(open_own(saved(table)).schema.left_out) == {
        "deck": "holds words",
        "drive": "holds words",
        "when": "holds dates",
        "load": "looks like a number with a unit",
    }
    caplog.clear()
    assert open_own("t.csv", categories="auto").schema.sources == ("a", "deck", "drive", "load")
    assert caplog.text.count("with a unit") == caplog.text.count("'load' looks like") == 1


def test_a_code_is_named_and_missing_values_takes_it_out(caplog):
    table = NOISE.assign(b=RANDOM.uniform(0, 5000, N), y=RANDOM.uniform(0, 40, N))
    table.loc[::5, "y"], table.loc[1::10, "b"] = -999, -999
    open_own(saved(table), **REGRESSION)
    assert "-999 recurs in 'y', 'b'" in caplog.text and "missing_values: [-999]" in caplog.text
    caplog.clear()
    data = open_own("t.csv", missing_values=("-999.0",), **REGRESSION)
    assert "recurs" not in caplog.text and "left out 40 of 200 rows" in caplog.text
    assert (data.dropped_rows, data.train.names[:5].tolist()) == (40, ["2", "3", "4", "5", "7"])
    inputs = table[["a", "b"]].replace(-999, np.nan).to_numpy()
    np.testing.assert_array_equal(data.train.read(), inputs[table.y != -999])
    np.testing.assert_array_equal(data.train.targets[:, 0], table.y[table.y != -999])
    np.testing.assert_array_equal(new_rows(Path("t.csv"), data.schema).read(), inputs)
    np.testing.assert_array_equal(frame_inputs(table, data.schema), inputs)
    np.testing.assert_array_equal(data.schema.with_gaps(table[["a", "b"]].to_numpy()), inputs)


def test_a_code_may_be_a_word_or_a_gap():
    Path("t.csv").write_text("x;label\n1,5;a\n-;b\n2;Unknown\n3;\n")
    data = open_own("t.csv", missing_values=("-", "unknown", "NA"))
    assert (data.class_names, data.dropped_rows) == (("a", "b"), 2)
    np.testing.assert_array_equal(data.train.read(), [[1.5], [np.nan]])
    kept = open_own("t.csv", missing_values=("-", "unknown"), unlabelled=True).train
    assert kept.labels.tolist() == [0, 1, -1, -1]


def test_many_categories_are_expanded_only_when_they_are_read():
    codes = np.arange(4000) % 1000
    path = saved(pd.DataFrame({"shop": codes, "label": RANDOM.integers(2, size=4000)}))
    open_own(saved(NOISE.assign(label=SORTED), "warm.csv"))
    tracemalloc.start()
    rows = open_own(path, categories=("shop",)).train
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 1000 * 8 / 10
    assert [rows.schema.columns[k] for k in rows.read(slice(3)).nonzero()[1]] == [
        f"shop={k}" for k in range(3)
    ]


@pytest.mark.parametrize("header", [True, False])
def test_one_hot_labels_in_text_keep_all_their_classes(header):
    y = np.arange(N) % 3
    marks = pd.DataFrame(np.eye(3, dtype=int)[y], columns=["ant", "bee", "cat"])
    marks.to_csv("y.txt", sep=" ", index=False, header=header)
    data = open_own(saved(NOISE), label_file="y.txt")
    assert data.class_names == (("ant", "bee", "cat") if header else ("0", "1", "2"))
    assert data.train.labels.tolist() == y.tolist()
    NOISE.join(marks).to_csv("t.csv", index=False, header=header)
    with pytest.raises(UsageError, match=r"last 3 columns.*label_file") as error:
        open_own("t.csv")
    assert "=last" not in str(error.value)


def test_a_cube_with_a_map_of_labels_is_no_regression():
    np.savez("t.npz", X=RANDOM.random((6, 5, 4)), y=RANDOM.integers(4, size=(6, 5)))
    with pytest.raises(DataError, match="make each pixel a row") as error:
        open_own("t.npz")
    assert "regression" not in str(error.value)


def test_new_test_classes_come_last_on_request():
    np.savez("t.npz", X=np.eye(2), y=[1, 2], X_test=np.eye(2), y_test=[0, 2])
    test = open_own("t.npz", new_classes="errors", class_names=((1, "a"), (2, "b"))).test()
    assert (test.schema.classes.names, test.labels.tolist()) == (("a", "b", "0"), [2, 1])


def test_an_age_that_nearly_decides_the_class_is_an_input():
    age = np.sort(RANDOM.integers(20, 60, N))
    label = (age >= 40) ^ (np.arange(N) % 100 == 30)
    assert open_own(saved(NOISE.assign(age=age, label=label))).schema.columns == ("a", "age")


def test_a_counter_is_left_out_beside_runs_of_classes_but_not_beside_a_drift():
    random, t = np.random.default_rng(0), np.arange(N)
    for label, columns in [
        (random.integers(2, size=N)[t // 4], ("a",)),
        (t + random.normal(0, 30, N) > 100, ("a", "t")),
    ]:
        assert open_own(saved(NOISE.assign(t=t, label=label))).schema.columns == columns
