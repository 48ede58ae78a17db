"""A sweep's part of the report: its summary.md as HTML, and a config that repeats it."""

import io
from itertools import pairwise
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from PIL.PngImagePlugin import PngImageFile

from elmsign.datasets.rows import Origin
from elmsign.errors import DataError
from elmsign.files import read_json, reading
from elmsign.pages.curves import png_address
from elmsign.pages.latex import Bold, Table
from elmsign.pages.repeat import sweep_config
from elmsign.records import Stored
from elmsign.scoring.results import csv_rows
from elmsign.sweeps import RESULTS, SUMMARY
from elmsign.sweeps.folder import FORMAT_VERSION, RECORD

# Neither raw HTML nor links are enabled, so all else stays text.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "table", "emphasis", "escape", "image"])
_FIX = "Repeat the elmsign sweep command, which keeps the fits that are done."


class Record(Stored):
    """The keys of sweep.json that are read here."""

    grid_keys: list[str]
    cell_count: int
    settings: dict[str, list[str]]
    origins: dict[str, Origin]
    cpu: str


def sweep_section(name: str, folder: Path) -> dict[str, Any]:
    path, fix = folder / RECORD, "Run the sweep again, in an empty folder."
    record = Record.checked(read_json(path, FORMAT_VERSION, fix), path, fix)
    if not (folder / SUMMARY).exists():
        raise DataError(f"The sweep {folder} is unfinished. {_FIX}")
    with reading(folder / SUMMARY, _FIX):
        text = (folder / SUMMARY).read_text(encoding="utf-8")
    with reading(folder / RESULTS, _FIX):
        cells = list(csv_rows(folder / RESULTS, [*record.grid_keys, "seed"], _FIX))
        if len(cells) != record.cell_count:
            raise ValueError(f"it has {len(cells):,} of {record.cell_count:,} fits")
        config = sweep_config(record.settings, record.grid_keys, cells, text)
    tokens = _MARKDOWN.parse(text)[3:]  # after the title
    section = {"name": name, "record": record, "config": config, "tables": _tables(tokens)}
    return section | {"summary": _html(tokens, folder)}


def _tables(tokens: list[Token]) -> list[Table]:
    tables, titles = list[Table](), dict[str, str]()
    for opening, token in pairwise(tokens):
        parts = token.children or []
        text = "".join(part.content for part in parts)
        if opening.type == "heading_open":
            titles = (titles if opening.tag == "h3" else {}) | {opening.tag: text}
        elif token.type == "table_open":
            tables.append(Table([], ": ".join(titles.values())))
        elif token.type == "tr_open":
            tables[-1].lines.append([])
        elif opening.type in ("th_open", "td_open"):
            bold = any(part.tag == "strong" for part in parts)
            tables[-1].lines[-1].append(Bold(text) if bold else text)
    return tables


def _html(tokens: list[Token], folder: Path) -> str:
    for token in (inner for outer in tokens for inner in outer.children or [outer]):
        token.tag = {"h2": "h3", "h3": "h4"}.get(token.tag, token.tag)
        if token.type == "image":
            with reading(path := folder / Path(str(token.attrs["src"])).name, _FIX):
                PngImageFile(io.BytesIO(content := path.read_bytes())).verify()
            token.attrs["src"] = png_address(content)
    html: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table class="sortable">')
    return html.replace("</table>", "</table></div>")
