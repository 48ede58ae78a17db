"""Several jobs, each a process of its own, on one data folder and one runs folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_mirror

# Each line of the input is a command. A "pause" stops the next fit halfway, until one more line.
JOB = """
import json, sys
from elmsign.fit import fitting
from elmsign.cli import main

def paused(*arguments, run=fitting.fit_each):
    print("paused", flush=True)
    input()
    return run(*arguments)

print("ready", flush=True)
for command in json.loads(input()):
    if command == "pause":
        fitting.fit_each = paused
    elif code := main(command, standalone_mode=False):
        sys.exit(code)
"""
# Root ignores permission bits, unless it gives up the capability to.
AS_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def start(folder, prefix=()):
    Path(folder).mkdir(exist_ok=True)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {**os.environ, "LOKY_MAX_CPU_COUNT": "1"}
    command = [*prefix, sys.executable, "-c", JOB]
    return subprocess.Popen(command, cwd=folder, env=environment, encoding="utf-8", **pipes)


def release(jobs, commands):
    """Give the jobs their commands at the same moment, once their imports are behind them."""
    for job in jobs:
        assert job.stdout.readline() == "ready\n", job.stderr.read()
    for job, own in zip(jobs, commands, strict=True):
        print(json.dumps(own, default=str), file=job.stdin, flush=True)


def finish(job, code=0):
    out, err = job.communicate("\n", timeout=120)
    assert job.returncode == code, err
    return out, err


def train(seed, *options, features="hog1"):
    settings = [f"seed={seed}", "hidden=60", "C=1", "threads=1", f"features={features}"]
    return ["train", *(word for s in settings for word in ("--set", s)), *options]


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_jobs_share_a_data_folder_and_a_runs_folder(cli, tmp_path, monkeypatch):
    mirror = tiny_mirror.build(tmp_path / "mirror", classes=4)
    monkeypatch.setenv("ELMSIGN_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("ELMSIGN_RUNS_DIR", str(tmp_path / "runs"))
    download = ["download", "--mirror", mirror, "--checksums", mirror / "SHA256SUMS"]
    seeds = [0, 0, 1]
    jobs = [start(f"checkout{number}") for number in range(len(seeds))]
    # hog2 is prepared on first use, so the fits too compete to write into the data folder.
    release(jobs, [[download, train(s, features="hog2"), ["eval", "--json"]] for s in seeds])
    outputs = [finish(job) for job in jobs]

    assert sum("gtsrb-hog is ready" in err for _, err in outputs) == 1
    assert len(list(Path("runs").iterdir())) == len(seeds)
    for number, (seed, (out, _)) in enumerate(zip(seeds, outputs, strict=True)):
        folder, _, metrics = out.partition("\n")
        assert json.loads(metrics)["run"] == folder
        alone = cli(*train(seed, "--out", f"alone{number}", features="hog2")).path
        cli("eval", alone)
        predictions = [Path(run, "predictions.csv").read_bytes() for run in (folder, alone)]
        assert predictions[0] == predictions[1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_jobs_share_a_read_only_data_folder(tiny_data_dir, tmp_path, monkeypatch):
    prefix = AS_USER if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to be bound by permissions")
    data = shutil.copytree(tiny_data_dir, tmp_path / "data")
    shutil.rmtree(data / "prepared" / "yale")
    for stale in data.rglob("hog3-*"):
        stale.unlink()
    for path in [data, *data.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    monkeypatch.setenv("ELMSIGN_DATA_DIR", str(data))
    before = files_of(data)
    readers, writer = [start(name, prefix) for name in "ab"], start("c", prefix)
    reading = [[["download"], train(seed), ["eval"]] for seed in (0, 1)]
    release([*readers, writer], [*reading, [train(0, features="hog3")]])

    for job in readers:
        assert "Nothing to do" in finish(job)[1]
    assert len(list(Path().glob("[ab]/runs/*/metrics.json"))) == 2
    _, err = finish(writer, code=3)
    assert str(data) in err
    assert "elmsign download" in err
    assert files_of(data) == before


def test_a_folder_in_use_is_refused_and_left_alone(cli, tiny_data):
    job = start(".")
    release([job], [["pause", train(0, "--out", "runs/busy")]])
    assert job.stdout.readline() == "paused\n"
    before = files_of(Path("runs/busy/checkpoint"))
    for options in ([], ["--overwrite"], ["--resume"]):
        refused = cli(*train(0, "--out", "runs/busy", *options), code=2)
        assert "is in use by another job" in refused.err
    assert "is unfinished" in cli("eval", "runs/busy", code=3).err
    assert cli(*train(0, "--resume")).path.name != "busy"
    assert files_of(Path("runs/busy/checkpoint")) == before

    finish(job)
    assert cli("eval", "runs/busy", "--json").json["test_rows"] == tiny_mirror.TEST_ROWS
