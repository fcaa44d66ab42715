"""A tour of the product in a new process that has the handicaps of other platforms."""

import os
import subprocess
import sys
from pathlib import Path

from fullcond.cli import main

TOUR = r"""
import os, signal, sys, warnings
warnings.filterwarnings("error", category=EncodingWarning, module="fullcond")
for module, name in ((os, "fork"), (os, "sched_getaffinity"), (signal, "SIGKILL"), (signal, "SIGPIPE")):
    if hasattr(module, name):
        delattr(module, name)
sys.modules["resource"] = None

import pandas as pd
import fullcond as fc

towns = ["\u0141\xf3d\u017a"] * 3 + ["Bern"] * 3
pd.DataFrame({"y": [3, 5, 4, 9, 8, 11], "town": towns}).to_excel("a b.xlsx", index=False)
code = '''model {  # \u03bb
  for (i in 1:6) { y[i] ~ dpois(rate[town[i]]) }
  for (j in 1:2) { rate[j] ~ dgamma(2, 1) }
}'''
model = fc.Model.from_bugs(code, "a b.xlsx")
print(model.explain())
print(model.check("rate[j]", "dgamma(2 + sum((town == j) * y), 4)"))
print(model.steps(seed=1).sweeps(1))
model.explain().save("handout.txt")
model.graph("specification").save("graph.png")
model.sample(seed=1).save("rates.fit")
fit = fc.load("rates.fit")
fit.save("rates.fit")
fit.to_csv("draws.csv")
fit.to_coda("rates")
fit.report("report.html")
assert abs(fit["rate[1]"].mean() - 7.5) < 0.2
assert abs(fc.Model.from_formula("y ~ town", "a b.xlsx").mle().coef.iloc[0] - 28 / 3) < 1e-9
"""


def test_a_tour_without_unix_or_utf_8(tmp_path):
    """Windows gives cp1252 to a pipe, and to any file that is opened with no encoding."""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONWARNDEFAULTENCODING": "1", "MPLBACKEND": "agg"}
    run = subprocess.run([sys.executable, "-c", TOUR], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "rest) is proportional to" in run.stdout
    assert "Fontconfig" not in run.stderr
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")


def test_an_input_under_another_name_is_not_overwritten(tmp_path, monkeypatch, capsys):
    """A hard link stands in for a file system that ignores case."""
    monkeypatch.chdir(tmp_path)
    assert main(["example", "marriages", "--copy"]) == 0
    os.link("marriages.json", "other.json")
    assert main(["sample", "marriages.bug", "marriages.json", "--save", "other.json"]) == 2
    assert "is also an input" in capsys.readouterr().err


def test_a_wildcard_that_the_shell_left_is_expanded(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.bug").write_text("model { x ~ dnorm(0, 1) }")
    for name in ("a.txt", "b.txt"):
        Path(name).write_text("x ~ dnorm(0, 1)")
    assert main(["check", "model.bug", "--answers", "*.txt"]) == 0
    assert "2 of 2 files" in capsys.readouterr().out
    assert main(["check", "model.bug", "--answers", "*.tex"]) == 2
    assert "There is no file or folder `*.tex`" in capsys.readouterr().err
