import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sign_folders import score_answers, write_folders
from tables import sets

from elmsign.pages.curves import validation_curve
from elmsign.scoring.latex import Bold, Table, escaped, tabular

HOSTILE = r'[1] \input{x} 5% a_b & #1 $x^2$ ~<>|"q" --- ?`'


def test_users_text_is_escaped():
    assert escaped("[a]_5%\n--") == r"{[}a]\_5\% -{}-"
    text = tabular(Table([["", "n"], [r"\x", Bold("−1 ± 2")]], "a&b"))
    assert r"\textbackslash{}x & \textbf{$-$1 $\pm$ 2} \\" in text and r"a\&b" in text


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no TeX")
def test_latex_prints_users_text_as_it_is():
    body = tabular(Table([["a", "b"], [HOSTILE, "*"]], "note"))
    Path("t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], check=True, capture_output=True)
    printed = subprocess.run(["pdftotext", "t.pdf", "-"], check=True, capture_output=True).stdout
    assert all(word in printed.decode() for word in ("[1]", r"\input{x}", "5%", "#1", "<>|", "---"))


def test_runs_comparisons_and_sweeps_get_their_files(cli):
    root = write_folders(Path("signs"), ["50% & $x^$", "stop"], 4)
    score_answers(cli, root, "A b", {"stop/0.png": "50% & $x^$"})
    score_answers(cli, root, "a_b", {})
    cli("sweep", "--config", "demo", *sets(grid="{C: [1, 9]}", hidden=9), "--out", "sw")
    cli("report", "A b", "a_b", "sw", "--thesis", "tex")
    for name in ("1-a-b-confusion", "2-a-b-classes"):
        assert Path(f"tex/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert Path(f"tex/{name}.png").read_bytes().startswith(b"\x89PNG")
    tables = {path.stem: path.read_text(encoding="utf-8") for path in Path("tex").glob("*.tex")}
    assert (
        r"50\% \& \$x\textasciicircum{}\$ & 0 & 4 & 100.0 & 80.0 & 88.9" in tables["1-a-b-classes"]
    )
    assert r"accuracy & 87.50\% & 100.00\% \\" in tables["comparison-1"]
    assert "C=9 & " in tables["sw-table-1"] and "(synthetic data)" in tables["sw-table-1"]
    assert "--thesis" in cli("report", "sw", "--thesis", "sw/summary.md", code=2).err


def test_the_validation_curve_is_drawn_where_auto_chose(cli):
    for C in ("auto", 1):
        cli("train", "--config", "demo", *sets(hidden=20, C=C))
        page = cli("report").path.read_text(encoding="utf-8")
        assert ("Validation curve" in page) == (C == "auto")


def test_the_validation_curve_takes_the_other_key_at_its_best():
    losses = {(1, 0): 4, (1, 1): 3, (100, 0): 1, (100, 1): 2}
    trials = [{"C": C, "eta": e, "error": None, "squared_error": v} for (C, e), v in losses.items()]
    by_C, by_eta = validation_curve([trials], [{"C": 100, "eta": 0}], "rows").axes
    assert by_C.lines[0].get_xydata() == pytest.approx(np.array([[1, 3], [100, 1]]))
    assert by_eta.lines[0].get_xydata().tolist() == [[0, 1], [1, 2]]
    assert by_C.lines[1].get_xydata().tolist() == [[100, 1]]
