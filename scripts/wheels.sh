#!/usr/bin/env bash
# Build one wheel a platform, each with the kernels, for every Python: scripts/wheels.sh DIR [TAG]...
# Zig's compiler builds them all on any machine. setup.py lists the tags.
set -euo pipefail
if (($# == 0)) || [[ $1 == -* ]]; then
  echo "Usage: scripts/wheels.sh DIR [TAG]..." >&2
  exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
(($#)) || set -- manylinux_2_28_{x86_64,aarch64} win_amd64 macosx_11_0_{arm64,x86_64}
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv "$scratch/venv"
python=$scratch/venv/bin/python
"$python" -m pip install --quiet --no-compile build "setuptools>=77" \
  "$(grep -o 'ziglang==[0-9.]*' setup.py)"
# Each wheel comes from a fresh copy of the source, so that none holds another's library.
ELMSIGN_PLATFORM=none "$python" -m build --quiet --no-isolation --sdist --outdir "$scratch" . >&2
for platform; do
  echo "Building for $platform" >&2
  ELMSIGN_PLATFORM=$platform "$python" -m pip wheel --quiet --no-deps --no-cache-dir \
    --no-build-isolation --wheel-dir "$out" "$scratch"/*.tar.gz
  ls "$out"/elmsign-*-"$platform".whl
done
