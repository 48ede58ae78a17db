import subprocess
import sys

import pytest

from elmsign.machine import free_memory

SCRIPT = """
import numpy as np
from elmsign.engines.choice import Engine
from elmsign.machine import using_threads
from types import SimpleNamespace

class Inputs(SimpleNamespace):
    __call__ = staticmethod(np.copy)

with using_threads(2):
    sums = Engine("float64").sums(Inputs(W=None, width=16_000), 1)
    sums.add(np.outer([1, -1] * 192, np.ones(16_000)), np.zeros(384, int))
assert sums.matrix[0, -1] == sums.matrix[-1, -1] == 384
"""


@pytest.mark.skipif(free_memory() < 2**32, reason="needs 4 GiB")
def test_sums_wider_than_threaded_syrk_can_take():
    """With AVX-512, one syrk of this size ends the process."""
    assert subprocess.run([sys.executable, "-c", SCRIPT]).returncode == 0
