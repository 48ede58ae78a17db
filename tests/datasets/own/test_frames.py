from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from own_data import open_own

from elmsign.datasets.own import frame_inputs
from elmsign.datasets.own.frames import save_data
from elmsign.errors import UsageError

FRAME = pd.DataFrame(
    {
        "size, cm": [0.1 + 0.2, np.nan, 1e-300],
        "count": pd.array([1, None, 3], "Int64"),
        "floor": pd.Categorical([2, None, 10]),
        "flag": [True, False, True],
        "who": [2**62 + 1, 2**62, 2**62 + 1],
        "kind": ["a", "=b", "a"],
    },
    index=pd.DatetimeIndex(["2024-01-02 03:04:05.678", "2023-05-06", "2025-01-01"], name="when"),
)
INPUTS = [[0.1 + 0.2, 1, 0, 1, 1], [np.nan] * 4 + [0], [1e-300, 3, 1, 0, 1]]


@pytest.mark.parametrize("pair", [False, True])
def test_a_frame_keeps_its_types_and_names(tmp_path, pair):
    data = (FRAME.drop(columns="kind"), FRAME.kind) if pair else FRAME
    how = {"group_column": "who", "order_column": "when", "label_column": None if pair else "kind"}
    rows = open_own(save_data(data, tmp_path), **how).train
    assert rows.schema.columns == ("size, cm", "count", "floor=10", "floor=2", "flag")
    np.testing.assert_array_equal(rows.read(), INPUTS)
    np.testing.assert_array_equal(frame_inputs(FRAME, rows.schema), INPUTS)
    assert (rows.schema.classes.names, rows.labels.tolist()) == (("=b", "a"), [1, 0, 1])
    assert rows.groups.tolist() == [0, 1, 0] and (rows.order == FRAME.index).all()


def test_the_content_alone_decides_the_file(tmp_path):
    path = save_data(FRAME, tmp_path / "new")
    content = path.read_bytes()
    assert save_data(FRAME.copy(), tmp_path / "new") == path and path.read_bytes() == content
    others = [FRAME[::-1], FRAME.rename(columns={"flag": "Flag"}), FRAME.assign(kind="a")]
    others += [(np.zeros(shape), [0, 1]) for shape in [(2, 4), (2, 2, 2)]]
    assert len({path.name, *(save_data(other, tmp_path).name for other in others)}) == 6


@pytest.mark.parametrize("form", [np.array, list, scipy.sparse.csr_array, pd.DataFrame])
def test_a_pair_may_have_several_targets(tmp_path, form):
    X, T = [[1.0, 0], [0, 2], [3, 4]], np.arange(6.0).reshape(3, 2)
    rows = open_own(save_data((form(X), T), tmp_path), task="regression").train
    assert (rows.read().tolist(), rows.targets.tolist()) == (X, T.tolist())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.eye(3), "ndarray"),
        ((np.eye(3), [1, 2]), "3 rows, and y has 2"),
        ((FRAME, FRAME.kind), "both have a column 'kind'"),
        (FRAME[:0], "no rows"),
    ],
)
def test_other_data_is_refused(data, cause):
    with pytest.raises(UsageError, match=cause):
        save_data(data, Path())
