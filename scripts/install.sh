# Sourced from the repository's root, as `source scripts/install.sh [EXTRAS]`. Sets $python.
"${PYTHON:-python3}" scripts/install.py "${1:-}"
python=$PWD/.venv/bin/python
