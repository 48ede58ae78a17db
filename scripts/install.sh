# Sourced by the other scripts, from the repository's root: `source scripts/install.sh [EXTRAS]`.
# Installs elmsign into .venv unless that is up to date, and sets $python.
python=$PWD/.venv/bin/python
[[ -x $python ]] || "${PYTHON:-python3}" -m venv .venv
stamp=.venv/installed-${1:-core}
wanted=$(cat pyproject.toml setup.py elmsign/engines/*.[ch] | cksum)
if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
  echo "Installing elmsign into .venv" >&2
  "$python" -m pip install --quiet --editable ".${1:+[$1]}" >&2
  echo "$wanted" >"$stamp"
fi
