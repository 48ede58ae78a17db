"""scripts/ci-gate.sh, and the workflow that the docs give for it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_mirror
import yaml

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs Bash")


def bash(*arguments, **variables):
    environment = os.environ | {"PYTHON": sys.executable} | variables
    return subprocess.run(["bash", *arguments], env=environment, capture_output=True, text=True)


def gate(*arguments, **variables):
    return bash(ROOT / "scripts/ci-gate.sh", *arguments, **variables)


def test_a_failed_gate_exits_with_1_after_a_download_and_leaves_a_report():
    mirror = tiny_mirror.build(Path("mirror"))
    Path("my model.yaml").write_text("dataset: orl\nhidden: 1\nC: 1\n")
    variables = {"ELMSIGN_MIRROR": "mirror", "ELMSIGN_CHECKSUMS": str(mirror / "SHA256SUMS")}
    done = gate("my model.yaml", "--min-accuracy=100%", **variables)
    assert done.returncode == 1 and "Gate FAILED" in done.stderr, done.stderr
    (page,) = Path("runs").glob("*/report.html")
    assert "Gate FAILED" in page.read_text(encoding="utf-8")


def test_the_gate_step_of_the_documented_workflow_passes_on_its_baseline(cli):
    text = (ROOT / "docs/guides/ci.md").read_text(encoding="utf-8")
    steps = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", text, re.S)[-1])["jobs"]["gate"][
        "steps"
    ]
    (command,) = (step["run"] for step in steps if "ci-gate.sh" in step.get("run", ""))
    Path("elmsign").symlink_to(ROOT)
    Path("ci").mkdir()
    Path("ci/model.yaml").write_text("dataset: synthetic\nhidden: 30\n")
    cli("train", "--config", "ci/model.yaml", "--out", "released")
    Path("ci/metrics.json").write_text(cli("eval", "--json").out, encoding="utf-8")
    done = bash("-c", command, RUNNER_TEMP=str(Path.cwd()))
    assert done.returncode == 0, done.stderr
    (page,), (metrics,) = (Path().glob(line) for line in steps[-1]["with"]["path"].split())
    assert page.parent == metrics.parent
    assert [entry["gate"] for entry in json.loads(metrics.read_bytes())["gates"]] == ["max_drop"]


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "cause"),
    [
        ([], {}, 2, "at least one gate"),
        (["demo", "--json"], {}, 2, "at least one gate"),
        (["absent", "--min-accuracy", "50%"], {}, 2, "no config file"),
        (["demo", "--min-accuracy", "91"], {}, 2, "ambiguous"),
        (["demo", "--baseline", "absent.json"], {}, 2, "absent.json is missing"),
        (["faces", "--min-accuracy", "50%"], {}, 2, "is a sweep"),
        (["demo", "--min-accuracy", "50%"], {"PYTHON": "false"}, 3, "not installed"),
    ],
)
def test_a_slip_neither_passes_nor_looks_like_a_failed_gate(arguments, variables, code, cause):
    done = gate(*arguments, **variables)
    assert done.returncode == code and cause in done.stderr
    assert not Path("runs").exists()
