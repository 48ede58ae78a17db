#!/usr/bin/env bash
# Time elmsign against its peers. docs/speed.md has the method; --help lists the options.
set -euo pipefail
cd "$(dirname "$0")/.."

source scripts/install.sh sklearn
"$python" -m pip install --quiet hpelm==1.0.10
exec "$python" scripts/benchmark/measure.py "$@"
