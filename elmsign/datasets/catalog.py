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
    checksums: tuple[str, ...]
    """Each `sha256:HEX` or `md5:HEX` that is on public record. A file needs one of them."""


_GTSRB = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370"
_CAI = "http://www.cad.zju.edu.cn/home/dengcai/Data"
_UMIST = (
    "https://raw.githubusercontent.com/minercode625/ufs_mi/"
    "d104ac3e3dae53563de7617f8d1c9909fea18166/data"
)
_SHA256 = {
    "Training_HOG": "67e34890c4451d781613664cf2cc764835c23cdc59c56d25713be9610d279554",
    "Training_Images": "d32ac4b5fa9a1cbd1994768413902e8193599d9434cf0a8eb9cfd00a6d3a290c",
    "Test_Images": "48ba6fab7e877eb64eaf8de99035b0aaecfbc279bee23e35deca4ac1d0a837fa",
    "Test_GT": "f94e5a7614d75845c74c04ddb26b8796b9e483f43541dd95dd5b726504e16d6d",
    "Yale_32x32.mat": "beb3cc9f448c1ab786583c8f5429368c299843ee88263f9650ed463004ef7633",
    "ORL_32x32.mat": "c30cb53be2cab2da293eaeb35c1a7c16cad513fa14d0400ad5ed51f03e1ce7c8",
    "YaleB_32x32.mat": "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99",
    "umist.mat": "aa1275727337744daa68ff0a32890759d0394205a60b23e3370df1489b371426",
}


def _gtsrb(part: str, size: int, md5: str = "") -> Archive:
    sums = [f"sha256:{_SHA256[part]}"] if part in _SHA256 else []
    return Archive(
        f"GTSRB_Final_{part}.zip", _GTSRB, size, (*sums, *([f"md5:{md5}"] if md5 else []))
    )


def _faces(name: str, folder_url: str, size: int) -> tuple[Archive]:
    return (Archive(name, folder_url, size, (f"sha256:{_SHA256[name]}",)),)


# For GTSRB: the training rows, the test rows and the test labels, in this order.
ARCHIVES: dict[str, tuple[Archive, ...]] = {
    "gtsrb-hog": (
        _gtsrb("Training_HOG", 905512002, "70d704407e7f656a7c5d94c23d957c95"),
        _gtsrb("Test_HOG", 292285317, "e5ad2e6a6d716ae75133059d4d031342"),
        _gtsrb("Test_GT", 99620),
    ),
    "gtsrb-images": (
        _gtsrb("Training_Images", 276294756),
        _gtsrb("Test_Images", 88978620),
        _gtsrb("Test_GT", 99620),
    ),
    "yale": _faces("Yale_32x32.mat", f"{_CAI}/Yale", 161026),
    "orl": _faces("ORL_32x32.mat", f"{_CAI}/ORL", 376589),
    "yaleb": _faces("YaleB_32x32.mat", f"{_CAI}/YaleB", 2214688),
    "umist": _faces("umist.mat", _UMIST, 546211),
}
