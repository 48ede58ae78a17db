"""Detectors of format 1, which had square templates alone and could not tell an unknown sign."""

import numpy as np

from elmsign.arrays import Array, Arrays


def from_first(arrays: Arrays) -> dict[str, Array]:
    """Their verifier's outputs are the leads themselves."""
    return {
        **arrays,
        "templates": np.array(1),
        "templates.0.beta": arrays["proposer.beta"].reshape(6, 16, 6, -1),
        "templates.0.bias": arrays["proposer.bias"],
        "credit": np.eye(len(arrays["class_ids"])),
        "bar": np.array(-np.inf),
        "zoom": np.array(1.0),
        "sources": np.array([], str),
    }
