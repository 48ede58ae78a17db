from pathlib import Path

import numpy as np
import pytest
from own_data import open_own

from elmsign.errors import DataError

ARFF = r"""@relation t % of cars
@attribute 'it\'s' numeric % in kg
@attribute "make" {'a, b', "it's", 5%}
@attribute class {no, yes}
@data
1,'a, b',"yes" % one, isn't it?
2,"it's",'no', {0.5}
3,'it\'s',no,{2} % heavy
{0 4, 2 yes}, {3}
? 5% no
"""


def written(name, text):
    Path(name).write_text(text)
    return name


def test_arff_has_weights_comments_escapes_and_both_quotes():
    rows = open_own(written("t.arff", ARFF), categories="auto").train
    assert rows.schema.columns == ("it's", "make=5%", "make=a, b", "make=it's")
    np.testing.assert_array_equal(rows.read()[:, 0], [1, 2, 3, 4, np.nan])
    assert rows.read()[:, 1:].argmax(axis=1).tolist() == [1, 2, 2, 1, 0]
    assert (rows.labels.tolist(), rows.weights.tolist()) == ([1, 0, 0, 1, 0], [1, 0.5, 2, 3, 1])


def test_libsvm_columns_go_by_their_index():
    with_zero = written("a.svm", "1 0:1 1:2 2:3\n0 1:5\n")
    without = written("b.svm", "1 1:2 2:3\n0 1:5\n")
    assert open_own(without, like=open_own(with_zero).schema).train.read()[0].tolist() == [0, 2, 3]
    assert open_own(with_zero, like=open_own(without).schema).train.read()[0].tolist() == [2, 3]


def test_libsvm_never_guesses_where_another_tables_columns_begin():
    like = open_own(written("t.csv", "a,b,c,label\n1,2,3,0\n4,5,6,1\n")).schema
    with pytest.raises(DataError, match="may count from 0 or from 1"):
        open_own(written("t.svm", "1 1:2 2:3\n"), like=like)
    assert open_own(written("t.svm", "1 0:0 1:2\n"), like=like).train.read().tolist() == [[0, 2, 0]]
    assert open_own(written("t.svm", "1 1:2 3:0\n"), like=like).train.read().tolist() == [[2, 0, 0]]


@pytest.mark.parametrize("labels", ["1,2", "0,1,2"])
def test_libsvm_refuses_several_labels_a_row(labels):
    with pytest.raises(DataError, match="row 2: it has several labels"):
        open_own(written("t.svm", f"1 1:2\n{labels} 1:3\n{labels} 2:3\n"))
