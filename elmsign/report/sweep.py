"""A sweep's part of the report: its summary.md as HTML, and a config that repeats it."""

import io
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from PIL.PngImagePlugin import PngImageFile

from elmsign.datasets.rows import Origin
from elmsign.errors import DataError
from elmsign.files import read_json, reading
from elmsign.report.curves import png_address
from elmsign.report.repeat import sweep_config
from elmsign.scoring.results import Stored, csv_rows, validated
from elmsign.sweeps import RESULTS, SUMMARY
from elmsign.sweeps.folder import FORMAT_VERSION, RECORD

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
    record = validated(Record, read_json(path, FORMAT_VERSION, fix), path, fix)
    if not (folder / SUMMARY).exists():
        raise DataError(f"The sweep {folder} is unfinished. {_FIX}")
    with reading(folder / SUMMARY, _FIX):
        text = (folder / SUMMARY).read_text(encoding="utf-8")
    with reading(folder / RESULTS, _FIX):
        cells = list(csv_rows(folder / RESULTS, [*record.grid_keys, "seed"], _FIX))
        if len(cells) != record.cell_count:
            raise ValueError(f"it has {len(cells):,} of {record.cell_count:,} fits")
        config = sweep_config(record.settings, record.grid_keys, cells, text)
    return {"name": name, "record": record, "summary": _html(text, folder), "config": config}


def _html(summary: str, folder: Path) -> str:
    """Neither raw HTML nor links are enabled, so all else stays text."""
    markdown = MarkdownIt("zero").enable(["heading", "table", "emphasis", "escape", "image"])
    tokens = markdown.parse(summary)[3:]  # after the title
    for token in (inner for outer in tokens for inner in outer.children or [outer]):
        token.tag = {"h2": "h3", "h3": "h4"}.get(token.tag, token.tag)
        if token.type == "image":
            with reading(path := folder / Path(str(token.attrs["src"])).name, _FIX):
                PngImageFile(io.BytesIO(content := path.read_bytes())).verify()
            token.attrs["src"] = png_address(content)
    html: str = markdown.renderer.render(tokens, markdown.options, {})
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table class="sortable">')
    return html.replace("</table>", "</table></div>")
