#!/usr/bin/env bash
# Install, then lint, type-check and test: scripts/test.sh [quick]
exec "${PYTHON:-python3}" "$(dirname "$0")/test.py" "$@"
