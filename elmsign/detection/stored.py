"""A detector as the plain arrays of model.npz."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from elmsign.arrays import prefixed, unprefixed
from elmsign.datasets.gtsrb import recognized
from elmsign.detection.detector import Detector, Finder, Verifier
from elmsign.detection.proposals import Templates
from elmsign.files import fingerprint, read_arrays, reading, write_arrays
from elmsign.migrations.detectors import from_first
from elmsign.model.member import load_member

FORMAT_VERSION = 2
"""It also stands for the constants that turn pixels into windows and views."""


def save_detector(detector: Detector, path: Path) -> str:
    """Write the detector, and return its fingerprint."""
    finder, verifier = detector.finder, detector.verifier
    arrays = {
        "class_ids": np.array(detector.classes.ids, np.int64),
        "class_names": np.array(detector.classes.names, str),
        "numbered": np.array(detector.classes.numbered),
        "origin": np.array(detector.origin),
        "zoom": np.array(detector.zoom),
        "sources": np.array(detector.sources, str),
        "templates": np.array(len(finder.templates)),
        "credit": verifier.credit,
        "temperature": np.array(verifier.temperature),
        "bar": np.array(verifier.bar),
        **prefixed("aligner", finder.aligner.arrays()),
        **prefixed("verifier", verifier.member.arrays()),
    }
    for k, templates in enumerate(finder.templates):
        arrays |= prefixed(f"templates.{k}", vars(templates))
    write_arrays(path, arrays, FORMAT_VERSION)
    return fingerprint(arrays)


def load_detector(path: Path, expected: str) -> Detector:
    fix = "Train the run again, with --overwrite."
    arrays = read_arrays(path, FORMAT_VERSION, fix)
    with reading(path, fix):
        if fingerprint(arrays) != expected:
            raise ValueError("it is not the detector that train.json describes")
        arrays = arrays if "templates" in arrays else from_first(arrays)
        aligner, verifier = (load_member(unprefixed(k, arrays)) for k in ("aligner", "verifier"))
        parts = [unprefixed(f"templates.{k}", arrays) for k in range(arrays["templates"])]
        classes = recognized(*(tuple(arrays[k].tolist()) for k in ("class_ids", "class_names")))
        return Detector(
            Finder(tuple(Templates(**part) for part in parts), aligner),
            Verifier(
                verifier, arrays["credit"], float(arrays["temperature"]), float(arrays["bar"])
            ),
            replace(classes, numbered=bool(arrays["numbered"])),
            arrays["origin"].item(),
            float(arrays["zoom"]),
            tuple(arrays["sources"].tolist()),
        )
