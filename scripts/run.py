"""Install, download what is needed, train and evaluate: python scripts/run.py [PRESET|FILE]

Without an argument it runs the offline demo. A preset with a grid runs as a sweep.
"""

import sys
from pathlib import Path

from install import PYTHON, call, install

ELMSIGN = PYTHON, "-m", "elmsign"


def main(config: str = "demo") -> None:
    if Path(config).is_file():
        config = str(Path(config).resolve())
    install()
    command, *datasets = call(PYTHON, "scripts/needs.py", config, capture=True).split()
    if datasets:
        call(*ELMSIGN, "download", *datasets)
    if command == "sweep":
        call(*ELMSIGN, "sweep", "--config", config)
    else:
        run = call(*ELMSIGN, "train", "--config", config, capture=True)
        call(*ELMSIGN, "eval", run)


if __name__ == "__main__":
    main(*sys.argv[1:2])
