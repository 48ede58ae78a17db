#!/usr/bin/env bash
# Install, then lint, type-check and test. Arguments go to pytest.
# The tests on real data run when ELMSIGN_MIRROR is set, and the browser test when Chromium is found.
set -euo pipefail
cd "$(dirname "$0")/.."
# The tests start many interpreters, which should not each compile the package again.
unset PYTHONDONTWRITEBYTECODE
source scripts/install.sh dev
"$python" -m pip install --quiet torch==2.13.0

"$python" -m ruff check .
"$python" -m ruff format --check .
"$python" -m mypy
.venv/bin/lint-imports
"$python" -m pytest "$@"
