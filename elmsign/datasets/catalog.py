"""The built-in data sets, and the files that they come from."""

from dataclasses import dataclass

from elmsign.datasets.rows import Kind

KINDS: dict[str, Kind] = {
    "gtsrb-hog": "hog",
    "gtsrb-images": "images",
    "yale": "pixels",
    "orl": "pixels",
    "yaleb": "pixels",
    "umist": "pixels",
    "synthetic": "table",
}
HOG_WIDTHS = {"hog1": 1568, "hog2": 1568, "hog3": 2916}


@dataclass(frozen=True)
class Archive:
    """A file as its publisher serves it."""

    name: str
    folder_url: str
    size: int
    checksum: str
    """`md5:HEX` or `sha256:HEX`."""


_GTSRB = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370"
_CAI = "http://www.cad.zju.edu.cn/home/dengcai/Data"
_UMIST = (
    "https://raw.githubusercontent.com/minercode625/ufs_mi/"
    "d104ac3e3dae53563de7617f8d1c9909fea18166/data"
)
_TEST_LABELS = Archive(
    "GTSRB_Final_Test_GT.zip",
    _GTSRB,
    99620,
    "sha256:f94e5a7614d75845c74c04ddb26b8796b9e483f43541dd95dd5b726504e16d6d",
)

# For GTSRB: the training rows, the test rows and the test labels, in this order.
ARCHIVES: dict[str, tuple[Archive, ...]] = {
    "gtsrb-hog": (
        Archive(
            "GTSRB_Final_Training_HOG.zip",
            _GTSRB,
            905512002,
            "md5:70d704407e7f656a7c5d94c23d957c95",
        ),
        Archive(
            "GTSRB_Final_Test_HOG.zip",
            _GTSRB,
            292285317,
            "md5:e5ad2e6a6d716ae75133059d4d031342",
        ),
        _TEST_LABELS,
    ),
    "gtsrb-images": (
        Archive(
            "GTSRB_Final_Training_Images.zip",
            _GTSRB,
            276294756,
            "sha256:d32ac4b5fa9a1cbd1994768413902e8193599d9434cf0a8eb9cfd00a6d3a290c",
        ),
        Archive(
            "GTSRB_Final_Test_Images.zip",
            _GTSRB,
            88978620,
            "sha256:48ba6fab7e877eb64eaf8de99035b0aaecfbc279bee23e35deca4ac1d0a837fa",
        ),
        _TEST_LABELS,
    ),
    "yale": (
        Archive(
            "Yale_32x32.mat",
            f"{_CAI}/Yale",
            161026,
            "sha256:beb3cc9f448c1ab786583c8f5429368c299843ee88263f9650ed463004ef7633",
        ),
    ),
    "orl": (
        Archive(
            "ORL_32x32.mat",
            f"{_CAI}/ORL",
            376589,
            "sha256:c30cb53be2cab2da293eaeb35c1a7c16cad513fa14d0400ad5ed51f03e1ce7c8",
        ),
    ),
    "yaleb": (
        Archive(
            "YaleB_32x32.mat",
            f"{_CAI}/YaleB",
            2214688,
            "sha256:3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99",
        ),
    ),
    "umist": (
        Archive(
            "umist.mat",
            _UMIST,
            546211,
            "sha256:aa1275727337744daa68ff0a32890759d0394205a60b23e3370df1489b371426",
        ),
    ),
}
