"""What only Windows can show. `make test-windows` runs this under Wine; on Windows itself, give its path to pytest."""

import csv
import json
import locale
import subprocess
import sys
from pathlib import Path

import pytest

import fullcond as fc
from fullcond.cli import main

MODEL = "model {  # λ\n for (i in 1:3) { y[i] ~ dpois(rate[town[i]]) }\n for (j in 1:2) { rate[j] ~ dgamma(2, 1) }\n}"
FILES = ["modèle 1.bug", "données 1.csv"]
RIGHT = "rate[j] ~ dgamma(2 + sum((town == j) * y), 1 + sum(town == j))  # café\n"
COMMAND = [sys.executable, "-m", "fullcond"]

PRESS_CTRL_C = """
import ctypes, sys, threading
from pathlib import Path
from fullcond.cli import main
from fullcond.run import driver

kernel = ctypes.windll.kernel32
kernel.FreeConsole(), kernel.AllocConsole(), kernel.SetConsoleCtrlHandler(None, False)
sys.stdout = sys.stderr = open("printed.txt", "w", encoding="utf-8")
press = threading.Timer(0.5, kernel.GenerateConsoleCtrlEvent, (0, 0))
driver._ProgressBar.report = lambda bar, done, total: done > 500 and not press.ident and press.start()
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    folder = tmp_path / "Zoë Łukasz 数据"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Path(FILES[0]).write_text(MODEL, encoding="utf-8-sig")  # as Notepad saves it
    Path(FILES[1]).write_text("y;town\n3;Genève\n5;Genève\n9;Zürich\n", encoding="cp1252")  # as Excel does


def test_worker_processes_give_the_same_saved_fit():
    options = ["--seed", "1", "--draws", "1000", "--warmup", "50"]
    assert main(["sample", *FILES, *options, "--save", "ici.fit"]) == 0
    run = subprocess.run(
        [*COMMAND, "sample", *FILES, *options, "--processes", "1", "--save", "là.fit"], capture_output=True
    )
    assert (run.returncode, run.stderr) == (0, b"")
    assert (fc.load("ici.fit")["rate"] == fc.load("LÀ.FIT")["rate"]).all()
    assert fc.load("là.fit")["rate[1]"].mean() == pytest.approx(10 / 3, abs=0.1)
    assert "Genève" in run.stdout.decode(locale.getpreferredencoding())


def test_an_input_in_other_letters_is_not_overwritten(capsys):
    assert main(["sample", *FILES, "--csv", FILES[1].upper()]) == 2
    assert "is also an input" in capsys.readouterr().err


def test_a_file_that_is_open_elsewhere_is_kept(capsys):
    Path("out.txt").write_text("kept")
    with open("out.txt"):
        assert main(["explain", *FILES, "--out", "out.txt"]) == 2
    assert "close it" in capsys.readouterr().err
    assert Path("out.txt").read_text() == "kept"
    assert not list(Path().glob("*.tmp"))


@pytest.mark.parametrize("answers", ["réponses", "réponses\\*.txt"])
def test_check_reads_each_of_notepads_encodings(answers, capsys):
    Path("réponses").mkdir()
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        Path(f"réponses/{encoding}.txt").write_text(RIGHT, encoding=encoding)
    assert main(["check", *FILES, answers, "--csv", "notes.csv"]) == 0
    assert "3 of 3 files" in capsys.readouterr().out
    assert b"\r\r" not in Path("notes.csv").read_bytes()


def test_commands_that_are_shown_can_be_pasted_into_cmd(capsys):
    assert main(["example", "marriages", "--copy", "mes modèles"]) == 0
    files = capsys.readouterr().out.partition("fullcond sample")[2].strip()
    assert subprocess.run(f"type {files}", shell=True, capture_output=True).returncode == 0
    assert main(["exercise"]) == 0
    assert '"ANSWER"' in capsys.readouterr().out
    assert main(["exercise", "poisson-gamma", "theta", "θ ~ Gamma(a + sum(y), b + n)"]) == 0


def test_a_class_is_marked_in_two_processes():
    students = [f"élève-{n:02}" for n in range(80)]
    Path("devoir.toml").write_text('title = "Devoir à faire"\n[[exercises]]\nname = "poisson-gamma"', encoding="utf-8")
    assert main(["assign", "devoir.toml"]) == 0
    assert json.loads(Path("devoir/handout/assignment.json").read_bytes())["title"] == "Devoir à faire"
    Path("copies").mkdir()
    for student in students:
        Path(f"copies/{student}.txt").write_text("# Question 1\nθ ~ Gamma(a + sum(y), b + n)\n", encoding="utf-16")
    assert main(["mark", "devoir.toml", "copies", "--cores", "2"]) == 0
    _, *rows = csv.reader(Path("devoir-marks/gradebook.csv").read_text("utf-8-sig").splitlines())
    assert [row[:2] for row in rows] == [[student, "1"] for student in students]


@pytest.mark.parametrize("where", [[], ["--processes", "1"]])
def test_ctrl_c_keeps_the_draws(where):
    arguments = ["sample", *FILES, "--draws", "1e6", "--warmup", "10", "--chains", "1", "--save", "a.fit", *where]
    run = subprocess.run([sys.executable, "-c", PRESS_CTRL_C, *arguments], capture_output=True, timeout=600)
    assert (run.returncode, run.stderr) == (1, b""), Path("printed.txt").read_text("utf-8")
    assert 100 < fc.load("a.fit")["rate[1]"].size < 1e6


def test_a_pipe_that_is_closed_ends_quietly():
    with subprocess.Popen([*COMMAND, "example"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
