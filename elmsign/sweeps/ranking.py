"""Several data sets: the settings that all of them share, and their ranks."""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array
from elmsign.sweeps.statistics import ranks
from elmsign.sweeps.summary import Panel, Sample


@dataclass(frozen=True)
class Line:
    panel: Panel
    x: str
    samples: list[Sample]
    """One for each of the ranking's settings."""

    @property
    def ranks(self) -> Array:
        return ranks(np.array([[s.loss(self.panel.metrics[0]) for s in self.samples]]))[0]


@dataclass(frozen=True)
class Ranking:
    settings: list[str]
    lines: list[Line]
    by_data_set: Array
    """The ranks. A data set counts once, however many lines it has."""


def ranking_of(panels: list[Panel]) -> Ranking | None:
    tables = [panel.tabular for panel in panels]
    settings = [name for name in tables[0].series if all(name in t.series for t in tables)]
    each = [
        [
            Line(table, x, [table.series[name][x] for name in settings])
            for x in table.columns
            if all(x in table.series[name] for name in settings)
        ]
        for table in tables
    ]
    if len(settings) < 2 or len(each := [lines for lines in each if lines]) < 2:
        return None
    means = np.array([np.mean([line.ranks for line in lines], axis=0) for lines in each])
    return Ranking(settings, [line for lines in each for line in lines], ranks(means))
