"""A detector as the plain arrays of model.npz."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from elmsign.arrays import prefixed, unprefixed
from elmsign.datasets.gtsrb import recognized
from elmsign.detection.detector import Detector, Finder
from elmsign.detection.proposals import Proposer
from elmsign.files import fingerprint, read_arrays, reading, write_arrays
from elmsign.model.member import load_member

FORMAT_VERSION = 1
"""It also stands for the constants that turn pixels into windows and views."""


def save_detector(detector: Detector, path: Path) -> str:
    """Write the detector, and return its fingerprint."""
    arrays = {
        "class_ids": np.array(detector.classes.ids, np.int64),
        "class_names": np.array(detector.classes.names, str),
        "numbered": np.array(detector.classes.numbered),
        "origin": np.array(detector.origin),
        "temperature": np.array(detector.temperature),
        **prefixed("proposer", vars(detector.finder.proposer)),
        **prefixed("aligner", detector.finder.aligner.arrays()),
        **prefixed("verifier", detector.verifier.arrays()),
    }
    write_arrays(path, arrays, FORMAT_VERSION)
    return fingerprint(arrays)


def load_detector(path: Path, expected: str) -> Detector:
    fix = "Train the run again, with --overwrite."
    arrays = read_arrays(path, FORMAT_VERSION, fix)
    with reading(path, fix):
        if fingerprint(arrays) != expected:
            raise ValueError("it is not the detector that train.json describes")
        aligner, verifier = (load_member(unprefixed(k, arrays)) for k in ("aligner", "verifier"))
        classes = recognized(*(tuple(arrays[k].tolist()) for k in ("class_ids", "class_names")))
        return Detector(
            Finder(Proposer(**unprefixed("proposer", arrays)), aligner),
            verifier,
            float(arrays["temperature"]),
            replace(classes, numbered=bool(arrays["numbered"])),
            arrays["origin"].item(),
        )
