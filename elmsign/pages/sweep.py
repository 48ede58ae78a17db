"""A sweep's part of the report, from its records."""

import io
from dataclasses import dataclass
from pathlib import Path

from PIL.PngImagePlugin import PngImageFile

from elmsign.files import reading
from elmsign.pages.curves import png_address
from elmsign.pages.repeat import sweep_config
from elmsign.scoring.latex import Bold, Table
from elmsign.sweeps.account import Account, account_of
from elmsign.sweeps.folder import FINISH, open_sweep
from elmsign.sweeps.plots import plots_of
from elmsign.sweeps.records import Record
from elmsign.sweeps.summary import panels_of


@dataclass(frozen=True)
class SweepSection:
    name: str
    record: Record
    account: Account
    images: dict[str, str]
    """Each plot's address, by its name."""

    @property
    def config(self) -> str:
        return sweep_config(self.record)

    @property
    def tables(self) -> list[Table]:
        return [table for part in self.account.parts for table in part.latex]

    @staticmethod
    def is_bold(cell: str) -> bool:
        return isinstance(cell, Bold)


def sweep_section(name: str, folder: Path) -> SweepSection:
    record, outcomes = open_sweep(folder)
    panels = panels_of(record, outcomes)
    plots = [[p for p in each if (folder / f"{p}.png").exists()] for each in plots_of(panels)]
    images = {plot: _image(folder / f"{plot}.png") for each in plots for plot in each}
    return SweepSection(name, record, account_of(record, outcomes, panels, plots), images)


def _image(path: Path) -> str:
    with reading(path, FINISH):
        PngImageFile(io.BytesIO(content := path.read_bytes())).verify()
    return png_address(content)
