"""The commands that sample, and their exit statuses."""

import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fullcond as fc
from fullcond import examples
from fullcond.cli import main
from fullcond.loading import load

SAMPLE = "sample marriages.bug marriages.json --seed 1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds the marriages example. Gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        status = main(shlex.split(line))
        return status, "".join(capsys.readouterr())

    assert command("example marriages --copy")[0] == 0
    return command


def test_sample_prints_what_python_prints(run):
    model = fc.Model.from_bugs(*examples.files("marriages"))
    assert run(SAMPLE) == (0, f"{model.sample(seed=1)}\n")
    Path("inits.json").write_text('{"alpha": 3}')
    options = (
        "--draws 1e2 --warmup 50 --chains 2 --thin 2 --inits inits.json --keep beta --plan textbook --engine numpy"
    )
    fit = model.sample(100, warmup=50, chains=2, thin=2, seed=1, inits={"alpha": 3}, keep="beta", engine="numpy")
    assert run(f"{SAMPLE} {options} --cores 1 --no-progress") == (1, f"{fit}\n")


def test_an_element_can_be_shown_by_its_label(run):
    run("example schools --copy")
    _, data = examples.files("schools")
    printed = run(f"sample schools.bug {data.name} --seed 1 --draws 50 --show \"theta['B']\"")[1]
    assert "theta[2] B" in printed


def test_worker_processes_give_the_same_table(run):
    assert run(f"{SAMPLE} --processes 1") == run(SAMPLE)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "COMMAND"),
        ("sample", "MODEL"),
        ("sample missing.bug", "missing.bug"),
        ("sample .", "`.`"),
        ("sample marriages.bug", "`n`"),
        ("sample marriages.json", "line 1"),
        (f"{SAMPLE} --draws many", "--draws"),
        (f"{SAMPLE} --draws 0", "at least 1"),
        (f"{SAMPLE} --plan quick", "quick"),
        (f"{SAMPLE} --prob 95", "between 0 and 1"),
        (f"{SAMPLE} --show gamma", "gamma"),
        (f"{SAMPLE} --save nowhere/fit", "no folder"),
        (f"{SAMPLE} --csv marriages.json", "also an input"),
        (f"{SAMPLE} --csv out --save out", "two outputs"),
        (f"{SAMPLE} --plot pie a.png", "trace"),
        (f"{SAMPLE} --plot trace alpha", ".png"),
        (f"{SAMPLE} --new-data marriages.json", "--predict"),
        ("example marriage", "Did you mean `marriages`"),
        ("show marriages.bug", "not a saved fit"),
        ("compare missing.fit other.fit", "missing.fit"),
        ("graph marriages.bug marriages.json -o a.txt", ".svg"),
    ],
)
def test_bad_input_exits_with_2_before_sampling(run, line, words):
    status, printed = run(line)
    assert status == 2
    assert words in printed
    assert "fault in fullcond" not in printed
    assert "ess_bulk" not in printed


def test_a_fault_of_its_own_is_no_traceback(run, monkeypatch):
    monkeypatch.setattr(fc.Model, "sample", lambda *arguments, **options: 1 / 0)
    status, printed = run(SAMPLE)
    assert status == 2
    assert "fault in fullcond itself (ZeroDivisionError" in printed


def test_save_show_extend_and_compare(run):
    first = run(f"{SAMPLE} -n 500 --save a.fit")
    assert run("show a.fit") == first
    assert run("show a.fit --extend 500 --save a.fit") == run(f"{SAMPLE} -n 1000")
    assert load("a.fit").draws == 1000
    Path("pooled.bug").write_text("model { r ~ dgamma(1, 0.1)\n for (i in 1:n) { marriages[i] ~ dpois(r) } }")
    run("sample pooled.bug marriages.json --seed 1 --save b.fit")
    status, printed = run("compare a.fit b.fit")
    assert (status, [line.split()[0] for line in printed.splitlines()[1:]]) == (0, ["b.fit", "a.fit"])


def test_everything_that_can_be_printed_and_written(run):
    Path("new.json").write_text('{"n": 17}')
    writing = "--csv d.csv --summary s.csv --coda out --predict p.csv --new-data new.json"
    writing += " --plot density a.svg alpha --plot shrinkage b.png"
    status, printed = run(f"{SAMPLE} --show alpha 'beta > 1' --hdi --waic --winbugs-dic --pooling {writing}")
    assert status == 0
    assert all(word in printed for word in ("beta > 1", "hdi_low", "WAIC", "WinBUGS", "Pooling"))
    assert pd.read_csv("s.csv", index_col=0).loc["alpha", "mean"] == pytest.approx(pd.read_csv("d.csv")["alpha"].mean())
    assert pd.read_csv("p.csv", index_col=0).loc["marriages[17]", "mean"] == pytest.approx(7.4, abs=0.5)
    assert all(Path(name).stat().st_size for name in ("outindex.txt", "outchain4.txt", "a.svg", "b.png"))
    assert "mu.vect" in run(f"{SAMPLE} --r2jags")[1]


def test_graph(run):
    assert run("graph marriages.bug marriages.json")[1].startswith("strict digraph")
    assert run("graph marriages.bug marriages.json --specification --blanket alpha -o g.svg")[0] == 0
    assert "dgamma(alpha, beta)" in Path("g.svg").read_text()


def test_examples_are_listed_run_and_never_copied_over_a_change(run):
    assert all(name in run("example")[1] for name in examples.names())
    status, printed = run("example marriages --seed 1")
    assert status == 0
    assert run(SAMPLE)[1] in printed
    assert str(fc.Model.from_bugs(*examples.files("marriages")).explain()) in printed
    Path("marriages.bug").write_text("mine")
    assert run("example marriages --copy")[0] == 2
    assert Path("marriages.bug").read_text() == "mine"


def test_python_m_and_a_closed_pipe():
    command = [sys.executable, "-m", "fullcond", "example", "marriages"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
