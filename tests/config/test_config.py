import random
from pathlib import Path

import pytest
import yaml
from caps import capped

from elmsign import UsageError
from elmsign.config.loading import PRESETS, as_settings, load_config, parse_assignments

CLEAN = "dataset: synthetic\nhidden: 50\nC: 1000\nactivation: tanh\n"


def loaded(content):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config("c.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("1000", "1e3"),
        CLEAN.replace("50", "5e1"),
        CLEAN.replace("50", "050"),
        CLEAN.replace("50", "'50'"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        CLEAN.lower(),
        "# Größe\n---\n\n" + CLEAN.replace("\n", "  \n\n") + "fold:\nridge: none\n",
    ],
)
def test_other_spellings_give_the_same_config(content):
    assert loaded(content) == loaded(CLEAN)
    assert (loaded(content).C, loaded(content).hidden) == (1000, 50)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hiden: 5", "Did you mean `hidden`"),
        ("hidden: 5\nC: 1\nhidden: 6", "line 3: the key `hidden` appears twice"),
        ("hidden: [5", "line 1"),
        ("", "holds no settings"),
        ("- 1", "holds no settings"),
        ("dataset: Grö".encode("cp1252"), "UTF-8"),
        ("hidden: many", "`hidden` is 'many', but it must be a whole number"),
        ("hidden: 2.5", "whole number"),
        ("hidden: 0", "from 1"),
        ("subset: 0", "above 0"),
        ("subset: 1.5", "at most 1"),
        ("C: -1", "above 0"),
        ("C: nan", "above 0"),
        ("C: 1,000", "above 0"),
        ("seed: -1", "from 0"),
        ("fold: 6/5", "K/N"),
        ("memory: lots", "2GiB"),
        ("activation: sigmod", "one of sigmoid"),
        ("dataset: gtsrb-hgo", "Did you mean `gtsrb-hog`"),
        ("grid: {C: [1]}", "elmsign sweep"),
        ("eta: 0.1", "is for ielm"),
        ("features: fields", "does not offer"),
        ("dataset:", "no data set is named"),
        ("dataset: synthetic\nbanks: [grey]", "`banks` needs images"),
        ("augment: 5", "needs images"),
        ("forget: 0.5", "--continue-from"),
        ("method: gelm\nsolver: dual", "penalty of gelm is a matrix"),
        ("method: kernel\nsolver: primal", "no primal form"),
        ("method: kernel\nkeep_statistics: yes", "online"),
        ("method: weighted\nkeep_statistics: yes", "online"),
        ("precision: int8\nactivation: relu", "relu is unbounded"),
        ("precision: int8\nmethod: weighted", "equal row weights"),
        ("precision: int8\nC: inf", "finite C"),
        ("precision: int8\nsolver: dual", "dual"),
        pytest.param("#" * 2**21, "over 1 MiB", id="large"),
    ],
)
def test_a_bad_config_names_its_cause(content, message):
    with pytest.raises(UsageError, match=message):
        loaded(content)


def test_a_missing_file_lists_the_presets():
    with pytest.raises(UsageError, match=r"nothing\.yaml.*half"):
        load_config("nothing.yaml")


def test_the_search_order():
    assert load_config("half").hidden == 9000
    Path("configs").mkdir()
    Path("configs/half.yaml").write_text("hidden: 1")
    assert load_config("half.yaml").hidden == 1
    Path("half.yaml").write_text("hidden: 2")
    assert load_config("half").hidden == 2


def test_paths_are_relative_to_where_they_are_written():
    Path("sub").mkdir()
    Path("sub/c.yaml").write_text("dataset: ./yale\ntest_dataset: a.csv")
    config = load_config(
        "sub/c.yaml", parse_assignments(["test_dataset=x", "test_dataset=b #.csv"])
    )
    assert config.dataset == str(Path("sub/yale").resolve())
    assert config.test_dataset == str(Path("b #.csv").resolve())


@pytest.mark.parametrize(("text", "mib"), [("2GiB", 2048), ("1 gb", 954), ("300", 300)])
def test_memory(text, mib):
    assert loaded(f"memory: {text}").memory_bytes == mib * 2**20


def test_a_written_config_reads_back():
    odd = {"C": "inf", "subset": 0.5, "fold": "2/3", "memory": "1GiB", "label_column": "007"}
    presets = [path for path in PRESETS.glob("*.yaml") if "grid" not in path.read_text()]
    presets.remove(pictures := PRESETS / "pictures.yaml")  # It names no data set.
    own = load_config(pictures, {"dataset": "mnist"})
    for config in [load_config(odd), own, *map(load_config, presets)]:
        assert loaded(yaml.safe_dump(as_settings(config))) == config


def test_damaged_configs_are_read_or_refused():
    rng, refused = random.Random(0), 0
    pieces = [*":-[]{}&*!|>'\"%?,#\n\t\0", "&a [*a]", "!!python/object:os.system", "\xff", "1e999"]
    with capped(30, 200):
        for _ in range(500):
            text = CLEAN
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(text))
                text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 6) :]
            try:
                config = loaded(text)
            except UsageError:
                refused += 1
            else:
                assert loaded(yaml.safe_dump(as_settings(config))) == config
    assert 100 < refused < 500
