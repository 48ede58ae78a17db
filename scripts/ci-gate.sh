#!/usr/bin/env bash
# Download what a config needs, train, check the accuracy gates and write the report:
#   scripts/ci-gate.sh PRESET|FILE GATE...
#   scripts/ci-gate.sh half --min-accuracy 91% --baseline ci/metrics.json --max-drop 0.3%
# It works in the current directory, with the elmsign that is installed for $PYTHON (python3).
set -euo pipefail
python=${PYTHON:-python3}

fail() {
  echo "Error: $2" >&2
  exit "$1"
}
# -P, so that a folder named elmsign, such as a clone, does not hide the installed package.
elmsign() { "$python" -P -m elmsign "$@"; }
# Exit code 1 means a failed gate and nothing else.
stop() { exit $(($1 == 1 ? 3 : $1)); }

(($# > 1)) || fail 2 "Give a config and then at least one gate, such as: $0 half --min-accuracy 91%"
config=$1
shift
elmsign --version >&2 ||
  fail 3 "elmsign is not installed for $python. Install it, or set PYTHON to one that has it."

needs=$("$python" "$(dirname "$0")/needs.py" "$config") || stop $?
read -r command datasets <<<"$needs"
[[ $command == train ]] || fail 2 "$config is a sweep. Give a config without grid and repeats."
elmsign eval --check "$config" "$@" || stop $?
if [[ -n $datasets ]]; then
  # shellcheck disable=SC2086  # built-in names, which hold no spaces
  elmsign download $datasets || stop $?
fi
run=$(elmsign train --config "$config") || stop $?

status=0
elmsign eval "$run" "$@" || status=$?
if ((status <= 1)); then
  elmsign report "$run" || stop $?
fi
exit "$status"
