# Sourced by the other scripts, from the repository's root: `source scripts/install.sh [EXTRAS]`.
# Installs elmsign into .venv unless that is up to date, and sets $python.
python=$PWD/.venv/bin/python
if [[ ! -x $python || ! -e .venv/bin/pip ]]; then
  if ! "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "Error: elmsign needs Python 3.11 or later. Name one, as in PYTHON=python3.12 $0" >&2
    exit 3
  fi
  "${PYTHON:-python3}" -m venv --clear .venv
fi
stamp=.venv/installed-${1:-core}
wanted=$(cat pyproject.toml setup.py elmsign/engines/kernels/*.[ch] | cksum)
if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
  echo "Installing elmsign into .venv" >&2
  "$python" -m pip install --quiet --editable ".${1:+[$1]}" >&2
  echo "$wanted" >"$stamp"
fi
