#!/usr/bin/env bash
# Install, then lint, type-check and test.
# `scripts/test.sh quick` tests only the learner, the main commands and the stored formats.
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
if [[ ${1:-} == quick ]]; then
  LOKY_MAX_CPU_COUNT=1 exec "$python" -m pytest --numprocesses auto --dist worksteal -m "not real_data" \
    tests/{config,elm,fit,model,scoring} tests/cli/test_{train,eval,predict,tables}.py tests/test_frozen.py
fi
# Small fits go faster side by side on one thread each. The real data gets all cores.
LOKY_MAX_CPU_COUNT=1 "$python" -m pytest --numprocesses auto --dist worksteal -m "not real_data"
if [[ -n ${ELMSIGN_MIRROR:-} ]]; then
  "$python" -m pytest -m real_data
else
  echo "The tests on real data were left out, since ELMSIGN_MIRROR is not set."
fi
