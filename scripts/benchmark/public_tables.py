"""Write public tables as CSV files with a header, and the label or target last.

    apt-get download r-cran-mlbench r-cran-kernlab
    for deb in r-cran-*.deb; do dpkg -x "$deb" unpacked; done
    python scripts/benchmark/public_tables.py unpacked tables

It needs rdata, pandas and scikit-learn. Each set's help page names its authors. `index.csv` lists
the tables. The default layer was designed on the half `design`, and `report` was kept aside.
"""

import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import rdata
from sklearn import datasets


class Table(NamedTuple):
    source: str
    """The name in R, or scikit-learn's loader."""
    label: str
    task: str = "classification"
    left_out: tuple[str, ...] = ()


DESIGN = {
    "boston": Table("BostonHousing", "medv", "regression"),
    "diabetes": Table("load_diabetes", "target", "regression"),
    "digits": Table("load_digits", "target"),
    "dna": Table("DNA", "Class"),
    "glass": Table("Glass", "Type"),
    "letter": Table("LetterRecognition", "lettr"),
    "pima": Table("PimaIndiansDiabetes2", "diabetes"),
    "sonar": Table("Sonar", "Class"),
    "soybean": Table("Soybean", "Class"),
    "spam": Table("spam", "type"),
    "vehicle": Table("Vehicle", "Class"),
    "wine": Table("load_wine", "target"),
}
REPORT = {
    "cancer": Table("load_breast_cancer", "target"),
    "income": Table("income", "INCOME"),
    "ionosphere": Table("Ionosphere", "Class"),
    "musk": Table("musk", "Class"),
    "ozone": Table("Ozone", "V4", "regression"),
    "promoters": Table("promotergene", "Class"),
    "satellite": Table("Satellite", "classes"),
    "servo": Table("Servo", "Class", "regression"),
    "shuttle": Table("Shuttle", "Class"),
    "votes": Table("HouseVotes84", "Class"),
    "vowel": Table("Vowel", "Class"),
    "wisconsin": Table("BreastCancer", "Class", left_out=("Id",)),
}


def frame_of(table: Table, unpacked: Path) -> Any:
    if table.source.startswith("load_"):
        frame = getattr(datasets, table.source)(as_frame=True).frame
    else:
        with warnings.catch_warnings(action="ignore"):  # the files name no encoding
            frame = rdata.read_rda(next(unpacked.rglob(f"{table.source}.rda")))[table.source]
    frame = frame.rename(columns=str).drop(columns=list(table.left_out))
    frame[table.label] = frame.pop(table.label)
    if table.source == "Vowel":  # its classes, such as hid and hId, differ only in case
        frame[table.label] = frame[table.label].cat.codes
    return frame.dropna(subset=table.label)


def main(unpacked: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    index = []
    for half, tables in ("design", DESIGN), ("report", REPORT):
        for name, table in tables.items():
            frame = frame_of(table, unpacked)
            frame.to_csv(out / f"{name}.csv", index=False)
            index.append((name, table.task, table.label, len(frame), frame.shape[1] - 1, half))
    columns = ["name", "task", "label_column", "rows", "inputs", "half"]
    pd.DataFrame(index, columns=columns).to_csv(out / "index.csv", index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
