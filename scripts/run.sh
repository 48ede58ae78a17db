#!/usr/bin/env bash
# Install, download what is needed, train and evaluate: scripts/run.sh [PRESET|FILE]
exec "${PYTHON:-python3}" "$(dirname "$0")/run.py" "$@"
