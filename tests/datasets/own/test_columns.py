"""Which columns of a table are inputs, labels, targets, groups and weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from own_data import open_own, read_inputs
from sklearn import datasets

from elmsign.datasets.classes import Classes
from elmsign.datasets.own import files, frame_inputs
from elmsign.datasets.rows import Schema
from elmsign.errors import DataError, UsageError

N = 120
RANDOM = np.random.default_rng(0)
LABELS = np.arange(N) // 40
NOISE = pd.DataFrame({"a": RANDOM.normal(size=N), "age": RANDOM.integers(18, 90, N)})
SHELLS = "sex,x,when,label\nM,1,2024-01-02,a\nF,?,2024-01-03,b\n,NA,3.1.2024,a\nM,4,,b\n"


@pytest.fixture
def written(tmp_path):
    def write(content, name="t.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


GIVEAWAYS = {
    "counter": np.arange(N),
    "in tens, falling": 5000 - 10 * np.arange(N),
    "with gaps": np.cumsum(RANDOM.integers(1, 900, N)),
    "subjects": np.arange(N) // 4,
    "restarting": np.arange(N) % 40,
    "clock": np.arange(N) * 0.01,
    "with a hole": np.where(np.arange(N) == 7, np.nan, np.arange(N)),
    "recoding": np.array([7.5, -1, 3])[LABELS],
    "in words": np.array(["u", "v", "w"])[LABELS],
}


@pytest.mark.parametrize("column", GIVEAWAYS.values(), ids=GIVEAWAYS)
def test_a_giveaway_is_no_input_unless_it_is_named(written, caplog, column):
    path = written(NOISE.assign(No=column, label=LABELS))
    assert open_own(path, categories="auto").schema.columns == ("a", "age")
    assert "'No'" in caplog.text and "input_columns" in caplog.text
    assert open_own(path, input_columns=("no", "1")).schema.sources == ("No", "a")


def test_giveaways_are_found_among_shuffled_and_repeated_rows(written, tmp_path):
    table = NOISE.assign(row=np.arange(N), is0=LABELS == 0, is1=LABELS == 1, label=LABELS)
    table = pd.concat([table, table[:50]]).sample(frac=1, random_state=0)
    assert open_own(written(table)).schema.columns == ("a", "age")
    assert "is0" in open_own(written(table.drop(columns="is1"))).schema.columns

    values = table.to_numpy(float)
    np.savez(
        tmp_path / "t.npz", X=values[:, :3], y=values[:, -1], X_test=values[:2, :3], y_test=[0, 1]
    )
    data = open_own(tmp_path / "t.npz")
    assert np.array_equal(data.train.read(), values[:, :2])
    assert np.array_equal(data.test().read(), values[:2, :2])
    assert np.array_equal(read_inputs(written(table.iloc[:, :3]), data.schema), values[:, :2])


def test_a_regressions_giveaways_are_its_target_in_other_units(written):
    price = np.sort(RANDOM.lognormal(12, 1, N)).round()
    table = NOISE.assign(
        row=np.arange(N), euro=(0.92 * price).round(2), log=-np.log(price), price=price
    )
    how = {"task": "regression", "label_column": "price"}
    assert open_own(written(table), **how).schema.columns == ("a", "age")
    curve = pd.DataFrame({"x": np.linspace(-9, 9, N)}).assign(price=lambda t: np.sinc(t.x))
    assert open_own(written(curve), **how).schema.columns == ("x",)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer", "diabetes"])
def test_honest_columns_are_kept(written, caplog, name):
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame
    data = open_own(written(table), task="regression" if name == "diabetes" else "classification")
    assert data.schema.columns == tuple(table.columns[:-1]) and not caplog.text


def test_missing_inputs_are_nan_and_dates_are_left_out(written, caplog):
    data = open_own(written(SHELLS))
    np.testing.assert_array_equal(data.train.read().T, [[1, np.nan, np.nan, 4]])
    assert "'sex' holds words" in caplog.text and "'when' holds dates" in caplog.text
    with pytest.raises(DataError, match="no column of numbers"):
        open_own(written(SHELLS), ignore_columns=("X",))


@pytest.mark.parametrize("categories", ["auto", ("Sex",), ("1",)])
def test_words_become_one_hot_inputs(written, caplog, categories):
    data = open_own(written(SHELLS), categories=categories)
    assert data.schema.columns == ("sex=F", "sex=M", "x")
    np.testing.assert_array_equal(data.train.read()[:, :2], [[0, 1], [1, 0], [np.nan] * 2, [0, 1]])
    new, expected = written("x,sex\n5,M\n6,I\n7,I\n"), [[0, 1, 5], [0, 0, 6], [0, 0, 7]]
    assert read_inputs(new, data.schema).tolist() == expected
    assert "2 of the rows have a category of 'sex' that training never saw: 'I'" in caplog.text
    assert frame_inputs(pd.read_csv(new), data.schema).tolist() == expected


def test_auto_takes_words_among_numbers_but_no_slip(written):
    table = NOISE.assign(doors=np.repeat(["2", "4", "more"], 40), label=np.arange(N) % 2)
    assert open_own(written(table), categories="auto").schema.categories == {
        "doors": ("2", "4", "more")
    }
    with pytest.raises(DataError, match=r"row 82, column 'doors': 'more'.*categories"):
        open_own(written(table))
    table.loc[81:, "doors"] = "4"
    with pytest.raises(DataError, match="row 82, column 'doors'"):
        open_own(written(table), categories="auto")


@pytest.mark.parametrize(
    ("content", "label", "labels"),
    [
        ("1,2,x\n3,4,y\n", "last", ["x", "y"]),
        ("1,,,x\n3,4,5,y\n3,4,5,y\n3,4,5,y\n", "-1", ["x", "y", "y", "y"]),
        ("Signs, 2024\n\n7  0.5 1 1\n1\t2.5 0 1\n1 2 3 4\n", "1", ["7", "1", "1"]),
        ("no,low,red\nyes,high,blue\nno,high,red\n", "first", ["no", "yes", "no"]),
        ("size,colour,buy\nlow,red,no\nhigh,red,yes\n", "3", ["no", "yes"]),
        ("2,1,0,kind\n5,6,7,x\n5,8,7,y\n", "kind", ["x", "y"]),
        ("0,1,2\n5,6,7\n5,8,7\n", "1", ["6", "8"]),
    ],
)
def test_a_header_is_told_from_data_and_a_label_column_may_be_a_position(
    written, content, label, labels
):
    data = open_own(written(content), label_column=label, categories="auto")
    assert [data.class_names[k] for k in data.train.labels] == labels
    again = open_own(written(content), label_column=label, like=data.schema)
    np.testing.assert_array_equal(again.train.read(), data.train.read())


@pytest.mark.parametrize("label", [None, "no"])
def test_a_table_without_a_header_needs_a_position(written, label):
    with pytest.raises(UsageError, match="label_column=last, or first"):
        open_own(written("low,red,no\nhigh,blue,yes\nlow,red,no\n"), label_column=label)


@pytest.mark.parametrize(
    "new", ["b,a\n2,1\n", "1,2\n", "9,1,2\n", "9,1,x,2\n", "A,label,B\n1,,2\n"]
)
def test_new_rows_need_no_labels_and_no_header(written, new):
    schema = open_own(written("id,a,label,b\n1,5,x,6\n2,7,y,8\n")).schema
    assert read_inputs(written(new), schema).tolist() == [[1, 2]]
    with pytest.raises(DataError, match="5 columns, and the model reads 2"):
        read_inputs(written("1,2,3,4,5\n"), schema)


def test_a_frames_columns_are_found_by_name():
    like = Schema("table", columns=("t", "T"))
    frame = pd.DataFrame({"T": [1, 2], "t": pd.array([3, None], "Int64")})
    np.testing.assert_array_equal(frame_inputs(frame, like), [[3, 1], [np.nan, 2]])
    with pytest.raises(UsageError, match="one column for both"):
        frame_inputs(frame[["t"]], like)
    with pytest.raises(UsageError, match="'x' is not a finite number"):
        frame_inputs(frame.assign(t="x"), like)


def test_targets_weights_and_empty_labels(written):
    path = written("x;u;v;w;label\n1;0,5;2;3;\n2;1,5;4;0;a\n3;2;4;1;b\n")
    rows = open_own(path, task="regression", label_column=("v", "u"), weight_column="w").train
    assert (rows.schema.targets, rows.schema.columns) == (("v", "u"), ("x",))
    assert rows.targets.tolist() == [[2, 0.5], [4, 1.5], [4, 2]]
    assert (rows.weights.tolist(), rows.labels.tolist()) == ([3, 0, 1], [0, 0, 0])
    assert open_own(path, unlabelled=True).train.labels.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,,1", "'y': the value is missing"),
        ("1,inf,1", "'y': 'inf'"),
        ("1,1,-1", "'w': .*negative"),
    ],
)
def test_a_bad_target_or_weight_is_named(written, row, message):
    with pytest.raises(DataError, match=f"row 3, column {message}"):
        open_own(
            written(f"x,y,w\n1,2,3\n{row}\n"),
            task="regression",
            label_column="y",
            weight_column="w",
        )


def test_a_regression_refuses_a_row_of_totals_and_may_have_one_input(written):
    table, how = "town,floor area,y\nA,1,2\nB,3,4\n", {"task": "regression", "label_column": "y"}
    schema = open_own(written(table), **how).schema
    assert read_inputs(written("floor area\n5\n6\n"), schema).tolist() == [[5], [6]]
    with pytest.raises(DataError, match="row 4: it is a row of totals"):
        open_own(written(table + "Total,4,6\n"), **how)


def test_prices_are_no_classes_but_many_class_numbers_are(written):
    for prices in (100 * RANDOM.integers(500, 900, N), RANDOM.integers(25, 346, N)):
        with pytest.raises(DataError, match="task: regression"):
            open_own(written(NOISE.assign(label=prices)))
    for numbers in (np.arange(N) % 100, np.arange(N) % 30 * 1009):
        assert len(open_own(written(NOISE.assign(label=numbers))).class_ids) == len(set(numbers))


def test_one_number_is_one_class_unless_a_model_has_both(written):
    path = written("x,label\n1,0.50\n2,0.5\n3,1.5\n")
    assert open_own(path).train.labels.tolist() == [0, 0, 1]
    both = Schema("table", Classes((0, 1, 2), ("0.5", "0.50", "1.5")), ("x",))
    assert open_own(path, like=both).train.labels.tolist() == [1, 0, 2]
    other = replace(both, classes=Classes((0, 1), ("0.500", "1.5")))
    assert open_own(path, like=other).class_names == other.classes.names


def test_odd_names_are_classes_but_a_gap_among_numbers_is_none(written):
    assert open_own(written("x,label\n1,null\n2,?\n3,a\n")).class_names == ("?", "a", "null")
    with pytest.raises(DataError, match=r"row 3.*missing"):
        open_own(written("x,label\n1,0\n2,?\n3,1\n4,?\n"))
    assert Classes((0, 1), ("0", "1")).joined(Classes((-1,), ("-1",))).ids == (0, 1, -1)


@pytest.mark.parametrize(
    "names",
    [
        ((0, "go"), (1, "give way")),
        "go\ngive way\n",
        "name;id\ngive way;1\ngo;0",
        "0 go\n1 give way",
    ],
)
def test_class_names_come_from_a_map_or_a_file(written, names):
    names = str(written(names, "names.txt")) if isinstance(names, str) else names
    data = open_own(written("x,label\n1,1\n2,0\n"), class_names=names)
    assert (data.class_ids, data.class_names) == ((0, 1), ("go", "give way"))
    assert open_own(written("x,label\n1,go\n2,give way\n"), class_names=names).class_ids == (1, 0)


def test_a_table_that_is_replaced_while_it_is_read_is_refused(written, monkeypatch):
    def replacing(*arguments, sound=files.read_examples):
        rows = sound(*arguments)
        written("x,label\n9,a\n")
        return rows

    monkeypatch.setattr(files, "read_examples", replacing)
    with pytest.raises(DataError, match="changed while it was read"):
        open_own(written("x,label\n1,a\n"))


def test_ids_in_blocks_are_found_among_shuffled_rows(written):
    table = NOISE.assign(no=1000 * LABELS + np.arange(N) % 40, label=LABELS)
    assert open_own(written(table.sample(frac=1, random_state=0))).schema.columns == ("a", "age")


def test_a_band_of_the_target_is_named(written, caplog):
    table = NOISE.assign(label=RANDOM.normal(size=N) * 2).assign(band=lambda t: t.label.round())
    assert open_own(written(table), task="regression").schema.columns == ("a", "age", "band")
    assert "alone: 'band'." in caplog.text


def test_named_subjects_are_no_inputs(written):
    table = NOISE.assign(who=[f"S{k // 4}" for k in range(N)], label=LABELS)
    assert open_own(written(table), categories="auto").schema.columns == ("a", "age")


DOUBTFUL = {
    "batches": np.arange(N) // 20,
    "shuffled subjects": RANDOM.permutation(30)[np.arange(N) // 4] + 0.5,
    "sparse ids": np.roll(np.cumsum(RANDOM.integers(1, 9000, N)), 40),
    "times": np.cumsum(RANDOM.random(N)),
}


@pytest.mark.parametrize("column", DOUBTFUL.values(), ids=DOUBTFUL)
def test_an_input_that_alone_decides_the_class_is_named(written, caplog, column):
    table = NOISE.assign(g=column, label=LABELS)
    assert open_own(written(table)).schema.columns == ("a", "age", "g")
    np.savez("t.npz", X=table.iloc[:, :3], y=LABELS)
    open_own("t.npz")
    assert "alone: 'g'." in caplog.text and "alone: 'column 3'." in caplog.text


CLASSIC = {
    "a tab before a name": ('1.5   2   3   7\t"ford torino"\n4   5   6   8\t"vw"\n', "4"),
    "a title with a comma": ("% 3 inputs, 2\n" + "1.5 2 3 7\n4 5 6 8\n" * 9, "last"),
    "R's row names": ('"a" "b" "c" "y"\n"u" 1.5 2 3 7\n"v" 4 5 6 8\n', "y"),
    "labels without a heading": ("A,B,C\n\nsky,1.5,2,3\nwall,4,5,6\n", "first"),
    "ARFF with comments": (
        "".join(f"@attribute {c} real\n" for c in "abcy") + "@data\n1.5,2,3,7 % odd\n4,5,6,8\n",
        "y",
    ),
}


@pytest.mark.parametrize(("content", "label"), CLASSIC.values(), ids=CLASSIC)
def test_classic_layouts_load_as_they_are(written, content, label):
    data = open_own(written(content), label_column=label)
    assert data.train.read()[:2].tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert data.class_names in (("7", "8"), ("sky", "wall"))
    assert np.array_equal(read_inputs(written(content), data.schema), data.train.read())


def test_compact_times_are_dates(written):
    assert open_own(written("t,x,label\n20240102T1200,1,a\n")).schema.columns == ("x",)


def test_a_test_label_may_end_in_a_period(written):
    like = open_own(written("x,label\n1,<=50K\n2,>50K\n")).schema
    assert open_own(written("x,label\n1,>50K.\n"), like=like).class_names == (">50K",)


def test_an_empty_last_column_is_never_a_silent_guess(written, caplog):
    first, last = (open_own(written("1,2,3\n4,5,6\n"), label_column=k).schema for k in ("1", "3"))
    np.testing.assert_array_equal(
        read_inputs(written("7,\n8,\n"), last), [[7, np.nan], [8, np.nan]]
    )
    assert read_inputs(written("7,8,\n"), last).tolist() == [[7, 8]]
    with pytest.raises(DataError, match="may have 2 or 3 columns"):
        read_inputs(written("7,8,\n"), first)
    open_own(written("1,2,3,\n4,5,6,\n"), label_column="last")
    assert "after column 3 are empty" in caplog.text
    late = written("a,2,3,\nb,2,3,\n" * 150 + "a,5,6,7\n")
    assert open_own(late, label_column="1").train.read()[-1].tolist() == [5, 6, 7]


def test_categories_that_are_spelled_almost_alike_are_named(written, caplog):
    open_own(written("c,label\nred,a\nRed.,b\nblue,a\n"), categories="auto")
    assert "'c' has the categories 'Red.', 'red'" in caplog.text


def test_a_file_of_labels_must_keep_the_rows_order(written):
    path = written("id,x\n7,1.5\n8,2.5\n")
    for labels in ("id,label\n7,4\n8,3\n", "7 4\n8 3\n"):
        data = open_own(path, label_file=written(labels, "y.txt"), label_column="last")
        assert (data.class_ids, data.train.labels.tolist()) == ((3, 4), [1, 0])
    with pytest.raises(DataError, match="different orders, by the column 'ID'"):
        open_own(path, label_file=written("ID,label\n8,3\n7,4\n", "y.txt"))


@pytest.mark.parametrize(("name", "cause"), [("t.json", "as CSV"), ("t.PNG", "one picture")])
def test_a_file_that_is_no_table_is_named(written, name, cause):
    with pytest.raises(DataError, match=cause):
        open_own(written('{"a":1,"b":2}', name))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_noise_is_never_taken_for_a_giveaway(written, caplog, task):
    for seed in range(25):
        random, rows = np.random.default_rng(seed), 30 + 10 * seed
        kinds = [random.integers(0, most, rows) for most in (2, 5, 50, 10**6)]
        table = pd.DataFrame(np.c_[random.normal(size=rows), *kinds], columns=list("abcde"))
        y = random.integers(0, 3, rows) if task == "classification" else random.normal(size=rows)
        assert open_own(written(table.assign(label=np.sort(y))), task=task).train.inputs == 5
    assert not caplog.text
