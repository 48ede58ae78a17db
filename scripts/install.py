"""Install elmsign into .venv, unless that is up to date: python scripts/install.py [EXTRAS]

run.py and test.py start here, on every system. An older Python gets far enough to be told so.
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = PROGRAMS / "python"
LEAST_PYTHON = (3, 11)


def call(*command: object, capture: bool = False) -> str:
    """Run a command in the repository's root, and end with its exit code if it fails."""
    # Ctrl-C reaches the command too, which needs time to save its work.
    signal.signal(signal.SIGINT, lambda *_: None)
    output = subprocess.PIPE if capture else None
    done = subprocess.run(list(map(str, command)), cwd=ROOT, stdout=output)
    if done.returncode:
        sys.exit(done.returncode if done.returncode > 0 else 128 - done.returncode)
    return os.fsdecode(done.stdout).strip() if capture else ""


def install(extras: str = "") -> None:
    if not any(PROGRAMS.glob("pip*")) or not any(p.exists() for p in PROGRAMS.glob("python*")):
        if sys.version_info < LEAST_PYTHON:
            message = "elmsign needs Python 3.11 or later. Name one in the variable PYTHON."
            print(f"Error: {message}", file=sys.stderr)
            sys.exit(3)
        call(sys.executable, "-m", "venv", "--clear", VENV)
    built_from = "pyproject.toml", "setup.py", "elmsign/engines/kernels/*.[ch]"
    files = sorted(file for pattern in built_from for file in ROOT.glob(pattern))
    wanted = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    stamp = VENV / f"installed-{extras or 'core'}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print("Installing elmsign into .venv", file=sys.stderr, flush=True)
        project = f".[{extras}]" if extras else "."
        call(PYTHON, "-m", "pip", "install", "--quiet", "--editable", project)
        stamp.write_text(wanted)


if __name__ == "__main__":
    install(*sys.argv[1:])
