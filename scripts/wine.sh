#!/usr/bin/env bash
# Try the Windows wheel with Windows' Python under Wine: scripts/wine.sh DIR [ARGUMENT]...
#
# It sets Python up in DIR, and runs the quick tests and those of files, locks and workers. Then it
# trains and scores `instant` and the half run, on the data that `elmsign download gtsrb-hog
# gtsrb-images` has prepared. With arguments, it passes those to Python instead.
# It needs Wine 8 or later, and micromamba.
# WHEEL names a wheel to use in place of a new one.
set -euo pipefail
mkdir -p "${1:?Usage: scripts/wine.sh DIR [ARGUMENT]...}"
work=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

# Wine 8 lacks functions that its own C runtime, Python 3.12, and later releases of pydantic and
# safetensors would need.
if [[ ! -f $work/python/python.exe ]]; then
  micromamba create --quiet --yes --prefix "$work/python" --platform win-64 \
    --channel conda-forge python=3.11
fi
if [[ ! -x $work/tools/bin/uv ]]; then
  "${PYTHON:-python3}" -m venv "$work/tools"
  "$work/tools/bin/pip" install --quiet uv
fi
wheel=${WHEEL:-$(scripts/wheels.sh "$work" win_amd64)}
"$work/tools/bin/uv" pip install --quiet --target "$work/python/Lib/site-packages" \
  --python "$work/tools" --python-platform windows --python-version 3.11 \
  --reinstall-package elmsign "${wheel}[sklearn,formats,pretrained]" pydantic==2.7.0 \
  safetensors==0.4.2 hypothesis pycocotools pytest
export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=;ucrtbase=n,b"
export WINEPATH="Z:$work/python/Library/bin"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

# Python needs pipes as its streams. Wine's services would hold them open, so those start first.
mkdir -p "$WINEPREFIX"
wineserver --persistent=60
wine wineboot </dev/null >/dev/null 2>&1
# Wine 8 claims to be Windows 7, but its pipes act as those of Windows 8, and worker pools hang.
wine winecfg -v win10 </dev/null >/dev/null 2>&1
python() {
  # -P keeps the source folder off the path, so that the wheel is what runs.
  true | wine "$work/python/python.exe" -P "$@" 2>&1 | cat
}

if (($#)); then
  python "$@"
  exit
fi
python -m pytest -q -p no:cacheprovider -m "not real_data" @tests/quick.txt \
  tests/test_files.py tests/runs/test_shared_machines.py tests/sweeps/test_schedule.py
python -m elmsign train --config instant --out "Z:$work/instant" --overwrite
python -m elmsign eval "Z:$work/instant"
python -m elmsign train --config half --set precision=int8 --set C=0.01 --out "Z:$work/half" --overwrite
python -m elmsign eval "Z:$work/half"
