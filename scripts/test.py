"""Install, then lint, type-check and test: python scripts/test.py [quick]

`quick` runs only the tests in tests/quick.txt: the learner, the main commands and the stored
formats. The tests on real data run when ELMSIGN_MIRROR is set, and the browser's when Chromium is
found.
"""

import os
import sys

from install import PROGRAMS, PYTHON, call, install

PYTEST = PYTHON, "-m", "pytest"


def main(quick: bool) -> None:
    # The tests start many interpreters, which should not each compile the package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install("dev")
    call(PYTHON, "-m", "pip", "install", "--quiet", "torch==2.13.0")
    call(PYTHON, "-m", "ruff", "check", ".")
    call(PYTHON, "-m", "ruff", "format", "--check", ".")
    call(PYTHON, "-m", "mypy")
    call(PROGRAMS / "lint-imports")

    # Small fits go faster side by side on one thread each. The real data gets all cores.
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    chosen = ["@tests/quick.txt"] if quick else []
    call(*PYTEST, "--numprocesses", "auto", "--dist", "worksteal", "-m", "not real_data", *chosen)
    del os.environ["LOKY_MAX_CPU_COUNT"]
    if quick:
        return
    if os.environ.get("ELMSIGN_MIRROR"):
        call(*PYTEST, "-m", "real_data")
    else:
        print("The tests on real data were left out, since ELMSIGN_MIRROR is not set.")


if __name__ == "__main__":
    main(quick=sys.argv[1:2] == ["quick"])
