"""The face sets: MATLAB files with one image a row in `fea`, and the people in `gnd`."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.rows import Schema
from elmsign.datasets.store import FIX, Contents, vectors
from elmsign.files import reading


def read_faces(path: Path) -> Contents:
    from elmsign.datasets.array_files import read_mat
    from elmsign.datasets.labels import first_seen

    stored = {name: array for name, array in read_mat(path).items() if array is not None}
    with reading(path, FIX):
        pixels, people = stored["fea"], np.ravel(stored["gnd"])
        if pixels.dtype.kind not in "iuf" or people.dtype.kind not in "iuf":
            raise ValueError("fea and gnd must be plain matrices of numbers")
        if pixels.ndim != 2 or not pixels.size or len(pixels) != len(people):
            raise ValueError(f"fea has the shape {pixels.shape}, for {len(people)} labels in gnd")
        if not ((pixels >= 0) & (pixels <= 255)).all():
            raise ValueError("fea has values outside 0 to 255")
        if not ((people >= 0) & (people < 2**31) & (people == np.floor(people))).all():
            raise ValueError("gnd has labels that are not whole numbers from 0 up")

    values = pixels.astype(np.float32) / 255
    # An image and its duplicate share a group, which keeps them on one side of a split.
    groups = first_seen([row.tobytes() for row in values])
    return vectors(values, {"class_ids": people.astype(np.int64), "groups": groups})


def _faces(url: str, name: str, size: int, sha256: str, credit: str) -> BuiltIn:
    archive = Archive(name, url, size, (f"sha256:{sha256}",))
    return BuiltIn(
        Schema("pixels"),
        (archive,),
        lambda _, path: nullcontext([read_faces(path)]),
        f"{credit} They are for research use.",
        ("train",),
    )


_CAI = "http://www.cad.zju.edu.cn/home/dengcai/Data"
_UMIST = (
    "https://raw.githubusercontent.com/minercode625/ufs_mi/"
    "d104ac3e3dae53563de7617f8d1c9909fea18166/data"
)
SETS = {
    "yale": _faces(
        f"{_CAI}/Yale",
        "Yale_32x32.mat",
        161026,
        "beb3cc9f448c1ab786583c8f5429368c299843ee88263f9650ed463004ef7633",
        "The Yale faces are by Belhumeur, Hespanha and Kriegman.",
    ),
    "orl": _faces(
        f"{_CAI}/ORL",
        "ORL_32x32.mat",
        376589,
        "c30cb53be2cab2da293eaeb35c1a7c16cad513fa14d0400ad5ed51f03e1ce7c8",
        "The ORL faces are by AT&T Laboratories Cambridge.",
    ),
    "yaleb": _faces(
        f"{_CAI}/YaleB",
        "YaleB_32x32.mat",
        2214688,
        "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99",
        "The Yale B faces are by Georghiades, Belhumeur, Lee, Ho and Kriegman.",
    ),
    "umist": _faces(
        _UMIST,
        "umist.mat",
        546211,
        "aa1275727337744daa68ff0a32890759d0394205a60b23e3370df1489b371426",
        "The UMIST faces are by Graham and Allinson.",
    ),
}
