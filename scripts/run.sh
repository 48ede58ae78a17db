#!/usr/bin/env bash
# Install, download what is needed, train and evaluate: scripts/run.sh [PRESET|FILE]
# Without an argument it runs the offline demo. A preset with a grid runs as a sweep.
set -euo pipefail
config=${1:-demo}
[[ -f $config ]] && config=$(cd "$(dirname "$config")" && pwd)/$(basename "$config")
cd "$(dirname "$0")/.."
source scripts/install.sh ""

needs=$("$python" scripts/needs.py "$config")
read -r command datasets <<<"$needs"
if [[ -n $datasets ]]; then
  # shellcheck disable=SC2086  # built-in names, which hold no spaces
  "$python" -m elmsign download $datasets
fi
if [[ $command == sweep ]]; then
  "$python" -m elmsign sweep --config "$config"
else
  run=$("$python" -m elmsign train --config "$config")
  "$python" -m elmsign eval "$run"
fi
