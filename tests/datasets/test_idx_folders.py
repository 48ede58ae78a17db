import gzip
import struct

import numpy as np
import pytest
from own_data import open_own

from elmsign.errors import DataError

IMAGES = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)


def write(path, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@pytest.mark.parametrize("name", ["{}-{}-idx{}-ubyte.gz", "{}-{}.idx{}-ubyte"])
def test_mnists_four_names_are_a_data_set(tmp_path, name):
    for part, images, labels in [("train", IMAGES, [12, 3, 12]), ("t10k", IMAGES[2:], [12])]:
        write(tmp_path / name.format(part, "images", 3), images)
        write(tmp_path / name.format(part, "labels", 1), np.array(labels, np.uint8))
    data = open_own(tmp_path)
    assert (data.class_ids, data.train.labels.tolist()) == ((3, 12), [1, 0, 1])
    assert (data.test().read()[0].pixels == IMAGES[2, :, :, None]).all()
    vectors = open_own(tmp_path, features="pixels").train.read()
    assert vectors == pytest.approx(IMAGES.reshape(3, -1) / 255)
    (tmp_path / name.format("t10k", "labels", 1)).unlink()
    with pytest.raises(DataError, match="no t10k-labels file"):
        open_own(tmp_path)
