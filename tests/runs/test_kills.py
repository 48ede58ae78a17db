import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "kill_test.py"


def test_each_command_recovers_from_a_kill():
    done = subprocess.run([sys.executable, SCRIPT, "--kills", "6"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout.partition("6 of 6 recovered.")[2])
    assert {"download", "train", "eval", "sweep", "train --overwrite", "SIGKILL"} <= counts.keys()


@pytest.mark.parametrize(
    ("left", "complaint"),
    [
        ({}, "earlier was harmed"),
        ({"earlier": "kept", "table": "ro"}, "table is not whole"),
        ({"earlier": "kept", "metrics.json": "{}"}, "metrics.json stands without its table"),
    ],
)
def test_the_script_notices_what_a_kill_must_not_leave(left, complaint):
    spec = importlib.util.spec_from_file_location("kill_test", SCRIPT)
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))

    def folder(name, files):
        Path(name).mkdir()
        for file, text in files.items():
            Path(name, file).write_text(text)
        return script.snapshot(Path(name))

    case = script.Case(Path("before"), "eval")
    before = folder("before", {"earlier": "kept"})
    case.states = before, folder("after", {"earlier": "kept", "table": "row", "metrics.json": "{}"})
    folder("work", left)
    with pytest.raises(script.RecoveryError, match=complaint):
        case.check_remains()
