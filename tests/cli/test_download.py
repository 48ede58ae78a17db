import pytest
import tiny_mirror
from click.testing import CliRunner

from elmsign.cli import main
from elmsign.datasets import open_dataset
from elmsign.datasets.catalog import BUILT_IN


@pytest.fixture
def run(tmp_path):
    mirror = tiny_mirror.build(tmp_path / "spiegel ä", classes=2)
    environment = {
        "ELMSIGN_MIRROR": str(mirror),
        "ELMSIGN_CHECKSUMS": str(mirror / "SHA256SUMS"),
        "ELMSIGN_DATA_DIR": str(tmp_path / "data"),
    }
    return lambda *words: CliRunner().invoke(main, ["download", *words], env=environment)


def test_the_default_is_the_hog_set_and_messages_go_to_standard_error(run, tmp_path):
    first, second = run("--features", "hog2,HOG3"), run()
    assert (first.exit_code, first.stdout, second.exit_code) == (0, "", 0)
    assert first.stderr.count("Preparing") == 3
    assert "unofficial data" in first.stderr
    assert "Nothing to do" in second.stderr
    assert len(open_dataset("gtsrb-hog", data_dir=tmp_path / "data").train) == 24


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["gtsrb-image"], 2, "Did you mean gtsrb-images?"),
        (["--features", "hog4"], 2, "hog1, hog2, hog3"),
        (["yale", "--features", "hog2"], 2, "only to gtsrb-hog"),
        (["--checksums", "no such list"], 2, "Cannot read the checksum list"),
        (["--mirror", "no such folder"], 3, "--mirror must name"),
        (["--data-dir", __file__], 3, "Choose another --data-dir"),
        (["synthetic"], 0, "Nothing to do"),
    ],
)
def test_exit_codes_and_messages(run, words, code, message):
    result = run(*words)
    assert result.exit_code == code
    assert message in result.stderr


def test_help_has_an_example(run):
    assert "  elmsign download gtsrb-images" in run("--help").stdout


def test_the_help_lists_whatever_is_built_in(cli, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "novel", BUILT_IN["orl"])
    assert "novel" in cli("download", "--help").out
