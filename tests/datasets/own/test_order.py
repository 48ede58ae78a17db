"""The rows' order and groups, and the clues to both."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_data import open_own

from elmsign.errors import DataError

DAYS = pd.DatetimeIndex(["2024-02-01", "2023-12-25", "2024-01-02", "2024-01-13"])


def opened(columns, name="t.csv", **how):
    count = len(next(iter(columns.values())))
    table = pd.DataFrame({"x": np.linspace(0, 1, count) ** 2, **columns})
    table.assign(label=np.arange(count) % 2).to_csv(name, index=False)
    return open_own(name, **how)


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %m %Y %H:%M"],
        *["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"],
    ],
)
def test_dates_are_read_as_people_write_them(spelling):
    data = opened({"When": DAYS.strftime(spelling)}, order_column="when")
    assert (data.train.order == DAYS.to_numpy()).all() and data.schema.columns == ("x",)
    (clue,) = open_own("t.csv").clues()
    assert (clue.key, clue.value) == ("order_column", "When") and (clue.of_rows == DAYS).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "row 2.*'01/02/2024' may have its day or its month first"),
        (["13/01/2024", "01/13/2024"], "row 3.*no date like the others"),
        (["2024-01-02", "soon"], "row 3.*'soon' is no date"),
        (["2024-01-02", ""], "row 3.*no place in the order"),
        (["1", "2", "x"], "row 4.*'x' is not a finite number"),
    ],
)
def test_a_doubtful_order_is_named(cells, message):
    with pytest.raises(DataError, match=message):
        opened({"when": cells}, order_column="when")


def test_a_date_is_no_input():
    with pytest.raises(DataError, match="'when': a date is no input"):
        opened({"when": DAYS}, input_columns=("x", "when"))


def test_a_doubt_that_leaves_the_order_alone_is_only_said(caplog):
    order = opened({"when": ["02/01/2024", "01/01/2024"]}, order_column="when").train.order
    assert order[0] > order[1] and "its day or its month first" in caplog.text


def test_numbers_and_the_files_order():
    data = opened({"year": [2003, 2001, 2002]}, order_column="year")
    assert (data.train.order.tolist(), data.schema.columns) == ([2003, 2001, 2002], ("x",))
    both = open_own("t.csv", order_column="year", input_columns=("x", "year"))
    assert both.schema.columns == ("x", "year")
    assert open_own("t.csv", order_column="row").train.order.tolist() == [0, 1, 2]
    with pytest.raises(DataError, match="Did you mean 'year'"):
        open_own("t.csv", order_column="yaer")
    np.savez("t.npz", X=np.eye(4), y=[0, 1, 0, 1], day=DAYS.to_numpy())
    assert open_own("t.npz", order_column="row").train.order.tolist() == [0, 1, 2, 3]
    assert (open_own("t.npz", order_column="day").train.order == DAYS).all()


def test_groups_have_one_name_in_every_file():
    how = {"group_column": "who"}
    train = opened({"who": ["Ann Lee", "07", "1_12", "11_2"]}, **how).train
    assert len(set(train.groups)) == len(set(train.group_names)) == 4
    how |= {"like": train.schema, "for_test": True}
    test = opened({"who": ["ann  lee", "7.0", "Bo", ""]}, **how).train
    assert np.isin(test.group_names, train.group_names).tolist() == [True, True, False, False]
    assert opened({"other": [1, 2]}, order_column="when", **how).train.group_names is None


def test_groups_that_are_spelled_almost_alike_are_refused_but_not_in_a_stored_run():
    like = opened({"who": ["P1", "P2"]}, group_column="who").schema
    with pytest.raises(DataError, match=r"row 4.*'P1' and 'p1'"):
        opened({"who": ["P1", "P2", "p1"]}, group_column="who")
    assert open_own("t.csv", group_column="who", like=like).train.groups.tolist() == [0, 1, 2]


def test_columns_that_recur_like_ids_are_clues():
    random = np.random.default_rng(0)
    who = random.integers(30, size=300)
    columns = {
        "age": random.integers(18, 90, 300),
        "patient_id": 1000 + who,
        "ward": [f"W{k % 6}" for k in who],
        "sex": who % 2,
        "serial": random.permutation(300),
    }
    clues = opened(columns, ignore_columns=("patient_id",)).clues()
    assert [clue.value for clue in clues] == ["patient_id", "ward", "age"]
    assert clues[0].of_rows.tolist() == who.tolist()
    assert "ward" not in [c.value for c in open_own("t.csv", group_column="ward").clues()]
    np.savez("t.npz", X=random.random((300, 2)), y=who % 2, subject=who)
    assert [clue.value for clue in open_own("t.npz").clues()] == ["subject"]


def test_a_trend_and_dates_as_numbers_are_clues_to_an_order():
    clues = opened({"t": np.arange(30), "sale_date": 45000 + np.arange(30) * 7 % 30}).clues()
    assert [(c.key, c.value) for c in clues] == [("order_column", n) for n in ("t", "sale_date")]


def test_the_order_may_lie_beside_the_inputs_while_the_labels_do_not():
    Path("x.csv").write_text("day,x\n2024-01-03,1\n2024-01-02,2\n")
    Path("y.txt").write_text("a\nb\n")
    order = open_own("x.csv", label_file="y.txt", order_column="day").train.order
    assert order.astype("M8[D]").astype(str).tolist() == ["2024-01-03", "2024-01-02"]
