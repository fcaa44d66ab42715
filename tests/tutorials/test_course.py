"""Every tutorial runs, says what is true, and has exercises that are left blank and solutions that are right.

`TUTORIAL_SEEDS="2 3 4" pytest tests/tutorials/test_course.py` tries the claims under other seeds.
"""

import os
import re
from types import SimpleNamespace

import matplotlib
import pytest
from matplotlib import pyplot

import fullcond as fc
from fullcond import tutorials
from tutorials import claims

SEEDS = [int(seed) for seed in os.environ.get("TUTORIAL_SEEDS", "1").split()]
SECTIONS = ["The question", "The model", "Derive it yourself", "Step through it", "Run it"]
SECTIONS += ["Read the diagnostics", "Interpret", "Exercises"]
SLIPS = {"marriages": 2, "is_it_right": 2}  # wrong on purpose; the others have one


@pytest.fixture
def figures(monkeypatch):
    """How many figures have been shown. Each is drawn, so that a fault in its layout warns."""
    matplotlib.use("agg")
    shown = []

    def show():
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            figure.draw_without_rendering()
            shown.append(figure)
            pyplot.close(figure)

    monkeypatch.setattr(pyplot, "show", show)
    return shown


@pytest.fixture
def marks(monkeypatch):
    """The node and the verdict of every check."""
    found = []

    def recording(method):
        def recorded(model, node, *arguments, **named):
            found.append((node, verdict := method(model, node, *arguments, **named)))
            return verdict

        return recorded

    for name in ("check", "check_pair"):
        monkeypatch.setattr(fc.Model, name, recording(getattr(fc.Model, name)))
    return found


def is_blank(verdict):
    return verdict.headline.startswith(("Not answered yet", "No conjugate pair"))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", tutorials.names())
def test_a_tutorial_runs_and_is_true_and_its_solutions_are_right(name, seed, figures, marks, monkeypatch):
    monkeypatch.setattr(tutorials, "play", lambda steps, x, y: steps.player(x, y, sweeps=1))  # as a notebook would
    script, names = tutorials.script(name, seed=seed), {"__name__": "tutorial"}
    solutions = tutorials.script(name, seed=seed, solutions=True).replace(", folded=False", "").removeprefix(script)
    exec(compile(script, name, "exec"), names)
    assert figures
    assert not pyplot.get_fignums()
    blanks, before = [node for node, verdict in marks if is_blank(verdict)], len(marks)
    assert sum(not verdict.ok for _, verdict in marks) == len(blanks) + SLIPS.get(name[3:], 1)

    exec(compile(solutions, f"solutions/{name}", "exec"), dict(names))
    assert len(blanks) >= 3
    assert [node for node, _ in marks[before:]] == blanks
    assert [verdict for _, verdict in marks[before:] if not verdict.ok or verdict.general is False] == []
    getattr(claims, name[3:])(SimpleNamespace(**names))


@pytest.mark.parametrize("name", tutorials.names())
def test_a_tutorial_follows_the_course_s_order(name):
    assert re.findall(f"^# ## ({'|'.join(SECTIONS)})", tutorials.script(name), re.MULTILINE) == SECTIONS


@pytest.mark.parametrize("separator", [";", ","])
def test_the_chimpanzees_can_come_from_a_file(separator, tmp_path):
    """The file has the columns of the real one, with its quoted names and its NAs."""
    start = "".join(re.split(r"(?=^# %% \[markdown\])", tutorials.script(8), flags=re.M)[:3])
    exec(start, simulated := {})
    table = simulated["pulls"].drop(columns="treatment").assign(recipient=None).iloc[::-1]
    table["pulled_left"] = 1 - table.pulled_left
    header = separator.join(f'"{column}"' for column in table)
    path = tmp_path / "chimpanzees.csv"
    path.write_text(f"{header}\n{table.to_csv(sep=separator, index=False, header=False, na_rep='NA')}")
    exec(start.replace("DATA_FILE = None", f"DATA_FILE = {str(path)!r}"), read := {})
    assert read["shares"].to_numpy() == pytest.approx(1 - simulated["shares"].to_numpy())
    assert read["model"].data.arrays["pulled_left"].tolist() == table.pulled_left.tolist()
