#!/usr/bin/env bash
# Time elmsign against its peers. docs/results/speed.md has the method; --help lists the options.
set -euo pipefail
cd "$(dirname "$0")/.."

"${PYTHON:-python3}" scripts/install.py sklearn
python=.venv/bin/python
"$python" -m pip install --quiet hpelm==1.0.10
exec "$python" scripts/benchmark/measure.py "$@"
