"""The German Traffic Sign Recognition Benchmark, as HOG vectors and as images."""

from contextlib import AbstractContextManager
from pathlib import Path

from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.gtsrb import GTSRB, HOG_WIDTHS
from elmsign.datasets.rows import Schema
from elmsign.datasets.store import Contents

_URL = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370"


def _archive(part: str, size: int, **sums: str) -> Archive:
    return Archive(f"GTSRB_Final_{part}.zip", _URL, size, tuple(map(":".join, sums.items())))


def _read(form: str, *paths: Path) -> AbstractContextManager[list[Contents]]:
    from elmsign.datasets.gtsrb.archives import read_gtsrb

    return read_gtsrb(form, *paths)


_LABELS = _archive(
    "Test_GT", 99620, sha256="f94e5a7614d75845c74c04ddb26b8796b9e483f43541dd95dd5b726504e16d6d"
)
_HOG = (
    _archive(
        "Training_HOG",
        905512002,
        sha256="67e34890c4451d781613664cf2cc764835c23cdc59c56d25713be9610d279554",
        md5="70d704407e7f656a7c5d94c23d957c95",
    ),
    _archive("Test_HOG", 292285317, md5="e5ad2e6a6d716ae75133059d4d031342"),
)
_IMAGES = (
    _archive(
        "Training_Images",
        276294756,
        sha256="d32ac4b5fa9a1cbd1994768413902e8193599d9434cf0a8eb9cfd00a6d3a290c",
    ),
    _archive(
        "Test_Images",
        88978620,
        sha256="48ba6fab7e877eb64eaf8de99035b0aaecfbc279bee23e35deca4ac1d0a837fa",
    ),
)
_CREDIT = (
    "GTSRB is by Stallkamp, Schlipsing, Salmen and Igel, Ruhr-Universität Bochum "
    "(Neural Networks 32, 2012)."
)
SETS = {
    "gtsrb-hog": BuiltIn(
        Schema("hog", GTSRB), (*_HOG, _LABELS), _read, _CREDIT, forms=tuple(HOG_WIDTHS)
    ),
    "gtsrb-images": BuiltIn(Schema("images", GTSRB), (*_IMAGES, _LABELS), _read, _CREDIT),
}
