import subprocess
import sys

import pytest

import elmsign
from elmsign.cli import COMMANDS


def without(packages, *arguments):
    """Run the command line in a process that cannot import these packages."""
    code = f"import sys; sys.modules.update(dict.fromkeys({packages})); import elmsign.cli as c"
    command = [sys.executable, "-c", f"{code}; c.main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(cli, command):
    assert f"elmsign {command}" in cli(*command.split(), "--help").out.split("Example")[1]


def test_version(cli):
    assert elmsign.__version__ in cli("--version").out


def test_help_imports_nothing_heavy():
    assert without(["numpy", "pandas", "scipy", "pydantic", "requests"], "--help").returncode == 0


def test_the_extras_are_optional(cli):
    extras = ["torch", "sklearn", "dask", "distributed"]
    on_torch = ["train", "--config", "demo", "--set", "device=torch-cpu"]
    cli(*on_torch)
    assert without(extras, "eval", "--min-accuracy", "90%").returncode == 0
    assert without(extras, "train", "--config", "demo").returncode == 0
    refused = without(extras, *on_torch)
    assert (refused.returncode, "[torch]" in refused.stderr) == (2, True)
