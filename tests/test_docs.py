"""The manual's examples run, its links lead somewhere, and its reference is whole and fresh.

Blocks marked `sh` or `python` run, in a page's order, on small generated stand-ins. A `yaml` block
that begins with `# NAME` is saved under that name. Commands in `bash` and `console` blocks need a
network, a cluster or much time, so only their options and keys are checked.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import click
import drawn_drives
import drawn_scenes
import numpy as np
import pytest
import tiny_mirror
from PIL import Image

import elmsign
from elmsign.cli import main
from elmsign.config.loading import parse_assignments, read_settings

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
MOST_WORDS = 14_000
FEWER_ROWS = {"instant": "augment=200", "road": "crops=none", "pictures": "banks=patches"}
"""Presets that make thousands of rows or nodes, however small the data is."""
GPX = """<gpx><trk><trkseg>
<trkpt lat="51.44" lon="7.26"><time>2024-05-17T12:03:00Z</time></trkpt>
<trkpt lat="51.45" lon="7.27"><time>2024-05-17T12:04:00Z</time></trkpt>
</trkseg></trk></gpx>"""


def text(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", text(page), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


def command_lines(code):
    return code.replace("\\\n", "").splitlines()


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    return tiny_mirror.build(tmp_path_factory.mktemp("mirror"))


@pytest.fixture(scope="module")
def users_files(tmp_path_factory, mirror):
    """What the guides tell their readers to have."""
    folder, rng = tmp_path_factory.mktemp("user"), np.random.default_rng(0)
    for name in ["photos/cat", "photos/dog", "more/fox", "new-photos", "new/no horns"]:
        (folder / name).mkdir(parents=True)
        pattern = rng.integers(0, 200, (4, 4, 3)).repeat(8, 0).repeat(8, 1)
        for number in range(6):
            picture = Image.fromarray((pattern + rng.integers(0, 50, pattern.shape)).astype("u1"))
            picture.save(folder / name / f"{number}.png")
    picture.save(folder / "sign.png")
    street = drawn_scenes.draw_scene(0).read()
    Image.fromarray(street).save(folder / "street.jpg")
    drawn_drives.film(folder / "drive.mp4", [street] * 6)
    (folder / "drive.gpx").write_text(GPX)
    return folder


def run_command(cli, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *arguments], check=True)
        return
    assert program == "elmsign", "Mark a block with other commands as `bash`."
    if arguments[0] == "train":
        arguments += [f"--set={fewer}" for name, fewer in FEWER_ROWS.items() if name in arguments]
    cli(*arguments)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh", "python")], ids=name_of)
def test_the_examples_run(page, cli, mirror, users_files, tiny_data_dir, monkeypatch):
    monkeypatch.setenv("ELMSIGN_MIRROR", str(mirror))
    monkeypatch.setenv("ELMSIGN_CHECKSUMS", str(mirror / "SHA256SUMS"))
    shutil.copytree(users_files, ".", dirs_exist_ok=True)
    if "elmsign download" in text(page):
        shutil.copytree(tiny_data_dir, "data")
    names = {}
    with patch.dict(elmsign.METHODS), patch.dict(elmsign.DRAWS), drawn_scenes.few_nodes():
        for language, code in blocks(page, "sh", "python", "yaml"):
            if language == "python":
                exec(code, names)
            elif language == "sh":
                for line in command_lines(code):
                    run_command(cli, line)
            elif saved := re.match(r"# (\S+)\n", code):
                Path(saved[1]).write_text(code, encoding="utf-8")


def test_the_other_commands_have_real_options_and_keys():
    lines = [
        line.removeprefix("$ ")
        for page in PAGES
        for _, code in blocks(page, "bash", "console")
        for line in command_lines(code)
    ]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("elmsign ")]
    assert len(commands) > 20
    for folder in "photos", "my-scenes":
        Path(folder).mkdir()
    for _, name, *arguments in commands:
        given = main.get_command(click.Context(main), name).make_context(name, arguments).params
        read_settings(None, parse_assignments(given.get("settings", ())))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", text(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_pages_that_the_code_names_exist():
    folders = "elmsign", "configs", "scripts", "examples"
    files = [f for name in folders for f in (ROOT / name).rglob("*.*")]
    sources = [f for f in files if f.suffix in (".py", ".yaml", ".sh")]
    named = {page for f in sources for page in re.findall(r"docs/[\w/-]+\.md", text(f))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_contents_list_every_page_and_the_presets_page_every_preset():
    contents, presets = text(DOCS / "README.md"), text(DOCS / "reference/config.md")
    pages = [p.relative_to(DOCS).as_posix() for p in PAGES if p.name != "README.md"]
    assert [page for page in pages if f"]({page})" not in contents] == []
    assert [p.stem for p in (ROOT / "configs").glob("*.yaml") if f"`{p.stem}`" not in presets] == []


def test_the_site_builds_strictly(tmp_path):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path / "site"))
    assert config.strict
    build(config)
    assert "Tutorial" in text(tmp_path / "site/index.html")


@pytest.fixture(scope="module")
def manual():
    return runpy.run_path(str(ROOT / "scripts/manual.py"))


def undocumented(manual):
    pages = manual["pages"]().values()
    return [line for page in pages for line in page.splitlines() if manual["MISSING"] in line]


def test_the_generated_pages_are_fresh(manual):
    for path, content in manual["pages"]().items():
        assert text(path) == content, "Run python scripts/manual.py."


def test_every_key_flag_and_public_name_has_its_entry(manual):
    assert undocumented(manual) == []


def test_a_key_a_flag_and_a_name_without_text_are_noticed(manual, monkeypatch):
    before = len(undocumented(manual))
    Path("keys.yaml").write_text(text(manual["MEANINGS"]).replace("  seed:", "  #"), "utf-8")
    monkeypatch.setitem(manual["keys"].__globals__, "MEANINGS", Path("keys.yaml"))
    monkeypatch.setattr(main.get_command(None, "train").params[0], "help", None)
    monkeypatch.setattr(elmsign.load, "__doc__", None)
    assert len(undocumented(manual)) == before + 3


def test_the_tutorial_guides_and_explanation_stay_short():
    pages = [DOCS / "tutorial.md", DOCS / "architecture.md", *DOCS.glob("[gh]*/*.md")]
    assert sum(len(text(page).split()) for page in pages) <= MOST_WORDS


def test_the_minimal_example_learns_generated_signs(tmp_path, capsys):
    script = ROOT / "examples/minimal.py"
    assert len(text(script).splitlines()) <= 200
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", text(script), re.M))
    assert imported - sys.stdlib_module_names == {"numpy", "scipy", "PIL"}

    folder = tiny_mirror.build(tmp_path / "zips")
    runpy.run_path(str(script))["main"](folder)
    assert float(capsys.readouterr().out.splitlines()[-1]) > 95
