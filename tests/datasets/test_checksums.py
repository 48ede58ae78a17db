import pytest
from caps import capped
from damage import damaged

from elmsign.datasets.download.checksums import read_list
from elmsign.errors import UsageError

SUM, OTHER = "0123456789abcdef" * 4, "f" * 64


def read(tmp_path, content):
    path = tmp_path / "SHA256SUMS"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_list(path)


@pytest.mark.parametrize(
    "text",
    [
        f"{SUM}  umist.mat\n",
        f"\ufeff{SUM.upper()} *UMIST.MAT\r\n\r\n",
        f"My sums\n# {OTHER}  umist.mat\n{OTHER}  notes.txt\n{SUM}\t./größe 1/umist.mat",
        f"SHA256 (umist.mat) = {SUM}",
        f"SHA256   {SUM}   C:\\data\\umist.mat",
        f"{SUM}  umist.mat\n{SUM}  copy/umist.mat\n{OTHER}  umist.mat.partial",
    ],
)
def test_lists_as_tools_and_people_write_them(tmp_path, text):
    assert read(tmp_path, text) == {"umist.mat": f"sha256:{SUM}"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no sum for any file"),
        (f"\n{SUM[:32]}  umist.mat", "line 2: umist.mat needs one SHA-256"),
        (f"{SUM}  umist.mat\n{OTHER}  umist.mat", "second, different sum"),
        (f"{SUM}  umist.mat".encode("utf-16"), "UTF-8"),
        (b"x" * (2**20 + 1), "too large"),
    ],
    ids=range(5),
)
def test_a_bad_list_is_a_usage_error(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, content)


def test_a_missing_list_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="Cannot read the checksum list"):
        read_list(tmp_path / "none")


def test_damage_never_makes_up_a_sum(tmp_path):
    with capped(10, 256):
        for content in damaged(f"{SUM}  umist.mat\n{OTHER}  ORL_32x32.mat\n".encode(), 300):
            try:
                sums = read(tmp_path, content)
            except UsageError:
                continue
            for name, found in sums.items():
                pair = name.lower().encode(), found.removeprefix("sha256:").encode()
                assert any(all(p in line for p in pair) for line in content.lower().splitlines())
