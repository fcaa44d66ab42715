import csv
import io
import json

import pytest

from fullcond.cli import main
from teach.classroom import MODELS

RATES = "for (i in 1:N) { rate[i] ~ dgamma(alpha + y[i], beta + t[i]) }\n"
BETA = "beta ~ dgamma(a + N * alpha, b + sum(rate[]))\n"
ANSWERS = {
    "right.bug": (RATES + BETA, ["right", "right"]),
    "wrapped.txt": (
        f"# mine\nmodel {{\n S <- sum(rate)\n{RATES}beta ~ dgamma(a + N * alpha, b + S)\n}}",
        ["right", "right"],
    ),
    "scale.bug": ("rate[i] ~ dgamma(alpha + y[i], 1 / (beta + t[i]))\n" + BETA, ["wrong", "right"]),
    "typed.bug": (RATES + BETA.replace("N", "7"), ["right", "right here"]),
    "part.bug": ("rate[1] ~ dgamma(alpha + y[1], beta + t[1])", ["incomplete", "missing"]),
    "typo.bug": (RATES + BETA.replace("alpha", "alhpa"), ["right", "error"]),
    "broken.bug": ("beta ~ dgamma(a, \n" + RATES, ["right", "error"]),
    "empty.bug": ("", ["error"]),
    "=SUM(1).py": ("open('ran', 'w').close()", ["error"]),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.bug").write_text(MODELS["counts"][0])
    (tmp_path / "data.json").write_text(json.dumps(MODELS["counts"][1]))
    (tmp_path / "answers").mkdir()
    for name, (text, _) in ANSWERS.items():
        (tmp_path / "answers" / name).write_text(text)
    (tmp_path / "answers" / "photo.png").write_bytes(bytes(range(256)))
    return tmp_path


def marks(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_folder_is_marked_and_a_broken_file_costs_that_file_alone(folder, capsys):
    assert main(["check", "model.bug", "data.json", "answers", "--csv", "marks.csv"]) == 1
    rows = marks(folder / "marks.csv")
    for name, (_, expected) in (ANSWERS | {"photo.png": ("", ["error"])}).items():
        assert [row["result"] for row in rows if row["file"].endswith(name)] == expected, name
    assert "you gave the scale" in next(row["comment"] for row in rows if row["result"] == "wrong")
    assert "3 of 10 files are wholly right" in capsys.readouterr().out
    assert not (folder / "ran").exists()


def test_a_files_name_cannot_become_a_spreadsheet_formula(folder):
    (folder / "answers" / "=SUM(1).py").rename("=SUM(1).py")
    main(["check", "model.bug", "data.json", "=SUM(1).py", "--csv", "marks.csv"])
    assert marks(folder / "marks.csv")[0]["file"] == "'=SUM(1).py"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["answers/right.bug"], 0),
        (["--answers", "answers/right.bug", "answers/typed.bug"], 0),
        (["answers/typed.bug", "--general"], 1),
        (["answers/right.bug", "--node", "alpha"], 1),
        (["answers/scale.bug", "--node", "beta"], 0),
        (["answers/right.bug", "--node", "gamma"], 2),
        (["answers/right.bug", "--csv", "answers/right.bug"], 2),
        (["answers/right.bug", "--csv", "data.json"], 2),
        (["nowhere"], 2),
        ([], 2),
    ],
)
def test_the_exit_status_tells_right_from_wrong_from_bad_input(folder, arguments, status):
    assert main(["check", "model.bug", "data.json", *arguments]) == status
    assert (folder / "answers" / "right.bug").read_text() == RATES + BETA


def test_explain_writes_each_format(folder, capsys):
    assert main(["explain", "model.bug", "data.json", "--node", "beta"]) == 0
    assert "Gamma(shape = a + N alpha" in capsys.readouterr().out
    for name, expected in [("a.tex", "\\begin{document}"), ("a.md", "$$"), ("a.py", "rng.gamma")]:
        assert main(["explain", "model.bug", "data.json", "--out", name]) == 0
        assert expected in (folder / name).read_text("utf-8")
    assert main(["explain", "model.bug", "data.json", "--out", "model.bug"]) == 2


@pytest.mark.usefixtures("folder")
def test_step_prints_sweeps_or_waits_for_keys(capsys, monkeypatch):
    assert main(["step", "model.bug", "data.json", "--sweeps", "2", "--seed", "1"]) == 0
    assert capsys.readouterr().out.count("Metropolis") == 2
    keys = io.StringIO("\ns\nq\n")
    keys.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keys)
    assert main(["step", "model.bug", "data.json"]) == 0
    assert capsys.readouterr().out.count("| rest") == 9 + 1
