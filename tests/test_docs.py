"""The docs' examples run, their links lead somewhere, and they name every key."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import tiny_mirror

import elmsign
from elmsign.config.schema import KEYS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """The Python blocks, and the shell blocks that hold only elmsign commands."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text(page), re.M | re.S):
        lines = (
            [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]
            if language == "sh"
            else []
        )
        if language == "python":
            yield code
        elif lines and all(line[:1] == ["elmsign"] for line in lines):
            yield from lines


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, cli, tiny_data_dir, monkeypatch):
    mirror = tiny_mirror.build(Path("mirror").absolute())
    monkeypatch.setenv("ELMSIGN_MIRROR", str(mirror))
    monkeypatch.setenv("ELMSIGN_CHECKSUMS", str(mirror / "SHA256SUMS"))
    shutil.copytree(tiny_data_dir, "data")
    names, methods = {}, dict(elmsign.METHODS)
    try:
        for example in examples(page):
            if isinstance(example, str):
                exec(example, names)
            else:
                cli(*example[1:])
    finally:
        for added in elmsign.METHODS.keys() - methods:
            del elmsign.METHODS[added]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", text(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_key_and_page_is_listed():
    assert [key for key in KEYS if f"`{key}`" not in text(ROOT / "docs/config.md")] == []
    assert [p.name for p in PAGES[1:] if f"docs/{p.name}" not in text(PAGES[0])] == []
