import csv
import json
import runpy
import sys
from types import SimpleNamespace

import pytest

from fullcond import FullcondError, exercises
from fullcond.assignments import Assignment, load, scripts
from fullcond.assignments.pages import file_names
from fullcond.cli import main

MODEL = """model {
  for (i in 1:n) { y[i] ~ dnorm(mu, tau) }
  mu ~ dnorm(m, p)
  tau ~ dgamma(a, b)
}"""
DATA = {"y": [2.1, 3.4, 0.7, 1.2, 4.4], "n": 5, "m": 0.5, "p": 0.3, "a": 3, "b": 2}
MU = "Q <- p + n * tau\nmu ~ dnorm((p * m + tau * sum(y)) / Q, Q)\n"
TAU = "tau ~ dgamma(a + n / 2, b + sum((y - mu)^2) / 2)\n"
HALF_LOST = TAU.replace(") / 2)", "))")
TAU_KERNEL = "(a + n / 2 - 1) * log(tau) - tau * (b + sum((y - mu)^2) / 2)"
JOINT = "sum(logdensity.norm(y, mu, tau)) + logdensity.norm(mu, m, p) + logdensity.gamma(tau, a, b)"
SAMPLER = """mu <- 0; tau <- 1
for (s in 1:1000) {
  Q <- p + n * tau
  mu <- rnorm(1, (p * m + tau * sum(y)) / Q, 1 / sqrt(Q))
  tau <- rgamma(1, a + n / 2, b + sum((y - mu)^2) / 2)
}"""
QUESTIONS = ["mu", "tau", {"node": "tau", "form": "log_kernel"}, {"form": "sampler"}]
HOMEWORK = Assignment({"model": MODEL, "data": DATA, "points": 6, "notation": "hoff", "questions": QUESTIONS})


@pytest.mark.parametrize(
    ("number", "answer", "points", "result"),
    [
        (2, TAU, 6, "right"),
        (2, "Gamma(a + n/2, b + sum_i (y_i - mu)^2 / 2)", 6, "right"),
        (2, "...\n" + TAU + TAU, 6, "right"),
        (2, MODEL + "\n" + TAU, 6, "right"),
        (2, f"p(tau | rest) ∝ p(y | mu, tau) p(tau)\n ∝ exp({TAU_KERNEL})\n{TAU}", 6, "right"),
        (2, "My answers (sorry, late\n" + MU + TAU, 6, "right"),
        (2, "a <- 3\n" + TAU, 6, "right"),
        (2, TAU * 51, 0, "error"),
        (2, HALF_LOST, 4, "wrong"),
        (2, TAU.replace("a + n / 2", "5.5"), 4, "not general"),
        (2, "dgamma(a + n, b + sum(y))", 2, "wrong"),
        (2, "dgamma(a + n, b + 1)", 0, "wrong"),
        (1, "mu ~ N(0, 1)", 0, "wrong"),
        (2, "tau ~ dexp(1)", 0, "wrong"),
        (2, f"\u201c{TAU.strip()}\u201d", 6, "right"),
        (2, HALF_LOST.replace("tau ~ dgamma", "1 / tau ~ IG"), 4, "wrong"),
        (2, "1 / tau ~ IG(a, b)", 0, "not derived"),
        (2, f"{TAU}or Gamma(a + n, b + sum(y))", 0, "two answers"),
        (2, f"Either {HALF_LOST.strip()} or {TAU}", 0, "two answers"),
        (2, TAU.partition("~")[2] + HALF_LOST.partition("~")[2], 0, "two answers"),
        (2, f"N(mu, 1 / tau)\nGamma(a, b)\n{TAU}", 6, "right"),
        (2, TAU.replace("tau ~ dgamma(a + n / 2", "or <- n / 2\ntau ~ dgamma(a + or"), 6, "right"),
        (
            4,
            SAMPLER.replace("sum((y - mu)^2)", "SS").replace("  Q <-", "r <- y - mu; SS <- sum(r^2); Q <-"),
            3,
            "error",
        ),
        (4, SAMPLER.replace("  Q <- p + n * tau\n", "").replace("  tau <-", "Q <- p + n * tau\ntau <-"), 3, "error"),
        (4, SAMPLER.replace("  Q <- p + n * tau\n", "").replace("}", "Q <- p + n * tau\n}"), 6, "right"),
        (2, TAU.replace("\n", " T(1, )"), 4, "wrong"),
        (2, TAU.replace("dgamma", "dinvgamma"), 0, "wrong"),
        (1, MU.replace(", Q)", ", 1 / Q)"), 4, "wrong"),
        (2, TAU + HALF_LOST, 0, "two answers"),
        (2, HALF_LOST + "tau ~ dgamma(a + n, b + sum((y - mu)^2) / 2)", 0, "two answers"),
        (2, f"p(tau | rest) ∝ p(y | mu, tau) p(tau)\n{HALF_LOST}{TAU}", 0, "two answers"),
        (2, MODEL, 0, "not derived"),
        (1, "mu ~ N(m, 1 / p)", 0, "not derived"),
        (2, f"tau ~ logkernel({JOINT})", 0, "not derived"),
        (2, f"tau ~ logkernel({TAU_KERNEL})", 0, "not named"),
        (3, TAU_KERNEL, 6, "right"),
        (
            3,
            "L <- sum(logdensity.norm(y, mu, tau))\ntau ~ logkernel(L + (a - 1) * log(tau) - b * tau)",
            0,
            "not derived",
        ),
        (3, f"{TAU_KERNEL} - p * (mu - m)^2 / 2", 0, "not derived"),
        (4, SAMPLER, 6, "right"),
        (4, SAMPLER.replace("1 / sqrt(Q)", "1 / Q"), 3, "wrong"),
        (2, "dgamma(a + n / 2, (b)", 0, "error"),
        (2, "\n...\n", 0, "missing"),
    ],
)
def test_an_answer_earns_its_right_parts_and_gaming_earns_nothing(number, answer, points, result):
    score = HOMEWORK.check(number, answer)
    assert (score.points, score.result) == (pytest.approx(points), result), score


def test_a_sampler_in_python_is_tested_in_the_notebook():
    assert HOMEWORK.check(4, lambda state, rng: {"mu": rng.normal()}).result == "wrong"


def test_a_sampler_earns_nothing_by_standing_nearly_still():
    def jitter(state, rng):
        return {name: state[name] * rng.lognormal(0, 1e-4) for name in ("mu", "tau")}

    assert "hardly moves `mu` and `tau`" in str(score := HOMEWORK.check(4, jitter))
    assert score.points == 0


@pytest.mark.parametrize(
    "name", ["pumps", "collapsed-mean", "poisson-predictive", "metropolis-shape", "censored-normal"]
)
def test_the_banks_solutions_get_full_marks_in_a_students_variant(name):
    lecturers = Assignment({"exercises": [{"name": name}]})
    table = json.loads(json.dumps(lecturers.public_table(lecturers.variants("student-01"))))
    assert table["exercises"][0]["data"] != lecturers.exercises[0].data
    students = Assignment(table)
    for number, question in enumerate(exercises.load(name).questions, 1):
        assert students.check(number, question.solution).ok


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    (tmp_path / "scripts").mkdir()
    set_homework(tmp_path)
    return tmp_path


def set_homework(folder, keys=""):
    questions = f'[[questions]]\nnode = "mu"\n[[questions]]\nnode = "tau"\nsolution = "{TAU.strip()}"'
    (folder / "hw.toml").write_text(f'{keys}\npoints = 3\ndata = "data.json"\nmodel = """{MODEL}"""\n{questions}')


def gradebook(folder, files, *options):
    for name, contents in files.items():
        (path := folder / "scripts" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    assert main(["mark", "hw.toml", "scripts", *options]) == 0
    rows = csv.DictReader((folder / "hw-marks" / "gradebook.csv").read_text("utf-8-sig").splitlines())
    return {row["student"]: (row["total"], bool(row["review"])) for row in rows}


def filled(notebook, *answers):
    cells = json.loads(notebook.read_text("utf-8"))
    for cell, answer in zip((cell for cell in cells["cells"] if cell["id"].startswith("answer")), answers, strict=True):
        cell["source"] = cell["source"].replace("...", answer)
    return json.dumps(cells)


def test_scripts_are_read_as_they_are_saved_and_none_is_silently_lost(folder):
    assert main(["assign", "hw.toml"]) == 0
    handout = folder / "hw" / "handout"
    form = (handout / "answers.txt").read_text("utf-8")
    files = {
        "plain.txt": MU + TAU,
        "form.txt": form.replace("...", MU, 1).replace("...", TAU.partition("~")[2]),
        "wide.txt": (MU + TAU).replace("\n", "\r\n").encode("utf-16"),
        "marked.txt": (MU + TAU).encode("utf-8-sig"),
        "word.txt": (MU + TAU).replace("-", "\u2013").replace("<\u2013", "<-").encode("cp1252"),
        "code.R": SAMPLER,
        "notebook.ipynb": filled(handout / "answers.ipynb", MU, TAU),
        "whole/answers.txt": MU + TAU,
        "whole/model1.bug": MODEL,
        "bracket.txt": MU + TAU.replace(")\n", "\n"),
        "loop.txt": f"for (i in 1:N) {{ S[i] <- 1 }}\n{MU}{TAU}",
        "blank.txt": form,
        "scan.pdf": "%PDF-1.4",
        "broken.ipynb": "{",
    }
    right = dict.fromkeys(["plain", "form", "wide", "marked", "code", "notebook", "whole", "loop"], ("6", False))
    right["word"] = ("6", False)
    doubtful = {"bracket": ("3", True), "blank": ("0", True), "scan": ("", True), "broken": ("", True)}
    assert gradebook(folder, files) == right | doubtful
    assert main(["mark", "hw.toml", "scripts"]) == 2  # a gradebook may have been corrected by hand


def test_an_answer_in_another_cell_is_marked_or_reviewed(folder):
    assert main(["assign", "hw.toml"]) == 0

    def notebook(*sources, at):
        book = json.loads(filled(folder / "hw" / "handout" / "answers.ipynb", MU, "..."))
        book["cells"][at:at] = [{"cell_type": "markdown", "source": source} for source in sources]
        return json.dumps(book)

    files = {
        "blank.ipynb": notebook(at=0),
        "below.ipynb": notebook(r"$$\tau \sim \text{Gamma}(a + n/2, b + \sum_i (y_i - \mu)^2 / 2)$$", at=9),
        "above.ipynb": notebook(TAU, at=2),
        "early.ipynb": notebook(f'answer_2 = """{TAU}"""', at=2),
        "photo.ipynb": notebook("![my working](attachment:1.png)", at=8),
    }
    right = dict.fromkeys(["below", "above", "early"], ("6", False))
    assert gradebook(folder, files) == right | {"blank": ("3", False), "photo": ("3", True)}


def test_an_answer_under_another_exercises_heading_is_reviewed(folder):
    with (folder / "hw.toml").open("a") as file:
        file.write('\n[[exercises]]\nname = "poisson-gamma"\nquestions = ["theta"]')
    files = {"a.txt": f"# Question 1\n{MU}{TAU}theta ~ dgamma(a + sum(y), b + n)", "b.txt": f"# Question 1\n{MU}{TAU}"}
    assert gradebook(folder, files | {"Thumbs.db": "", "~$a.docx": ""}) == {"a": ("6", True), "b": ("6", False)}


def test_students_stay_apart_however_their_folders_are_nested(folder):
    files = {"export/a_1/answers.txt": MU + TAU, "export/b_2/answers.txt": MU, "export/c_3/model1.bug": MODEL}
    assert gradebook(folder, files) == {"a_1": ("6", False), "b_2": ("3", True), "c_3": ("", True)}
    for pattern in ("export/[ab]*", "export/*/answers.txt"):
        found = scripts.scripts_in(sorted((folder / "scripts").glob(pattern)), [])
        assert [len(script.files) for script in found] == [1, 1]
    (found,) = scripts.scripts_in([folder / "scripts" / "export" / "a_1"], ["A 1"])
    assert (found.student, len(found.files)) == ("A 1", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege")
def test_a_link_does_not_put_the_solutions_in_the_feedback(folder):
    (folder / "scripts" / "link.txt").symlink_to(folder / "hw.toml")
    assert gradebook(folder, {}) == {"link": ("", True)}
    assert "n / 2" not in (folder / "hw-marks" / "feedback" / "link.html").read_text("utf-8")


def test_a_file_name_stays_in_its_folder_on_any_system():
    assert list(file_names(["../a", "NUL", "con.d", "A", "a"]).values()) == ["_._a", "_NUL", "_con.d", "A", "a_"]


def test_a_script_is_never_run_and_its_text_stays_text(folder):
    code = "answer_1 = open('ran', 'w').write('')\nanswer_2 = '<script>alert(1)</script>'"
    assert gradebook(folder, {"=1+1.py": code}) == {"'=1+1": ("", True)}
    assert not (folder / "ran").exists()
    page = (folder / "hw-marks" / "feedback" / "_1+1.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<code>fullcond mark</code>" in page
    assert "<script" not in page + (folder / "hw-marks" / "class.html").read_text("utf-8")


def test_typed_numbers_are_marked_against_the_students_own_variant(folder, monkeypatch):
    set_homework(folder, 'general = false\nstudents = ["student-1", "student-10", "student-2"]')
    assert main(["assign", "hw.toml"]) == 0
    own = json.loads((folder / "hw" / "students" / "student-1" / "data1.json").read_text())["y"]
    assert own == load("hw.toml").variants("student-1")[0].data["y"] != DATA["y"]
    answer = MU.replace("sum(y)", f"{sum(own):.1f}") + TAU
    monkeypatch.setattr(scripts, "_SCRIPTS_PER_WORKER", 1)
    found = gradebook(folder, {"student-1_hw.txt": answer, "Student-10 late/a.txt": answer}, "--cores", "2")
    assert found == {"student-1": ("6", False), "student-10": ("5", False), "student-2": ("", True)}
    common = MU.replace("sum(y)", "11.8") + TAU
    assert gradebook(folder, {"student-2.txt": common}, "--force")["student-2"] == ("5", True)


def test_the_commonest_mistake_comes_first(folder, capsys):
    gradebook(folder, {"a.txt": MU.replace(", Q)", ", 1 / Q)") + HALF_LOST, "b.txt": "\n" + MU + HALF_LOST})
    first = capsys.readouterr().out.splitlines()[1]
    assert first.split()[:4] == ["2", "in", "question", "2:"]
    assert "a half is lost" in first


def test_what_is_handed_out_checks_answers_and_holds_no_solution(folder, capsys):
    assert main(["assign", "hw.toml"]) == 0
    assert "a + n / 2" in (folder / "hw" / "solutions.html").read_text("utf-8")
    assert not any("n / 2" in file.read_text("utf-8") for file in (folder / "hw" / "handout").iterdir())
    namespace = {}
    for cell in json.loads(filled(folder / "hw" / "handout" / "answers.ipynb", MU, HALF_LOST))["cells"]:
        if cell["cell_type"] == "code":
            exec(cell["source"], namespace)
    printed = capsys.readouterr().out
    assert "Question 1: 3 of 3" in printed
    assert "Question 2: 2 of 3. Credit for: family, shape." in printed
    assert "n / 2" not in printed


def test_otters_cases_are_the_parts(folder, monkeypatch):
    assert main(["assign", "hw.toml"]) == 0
    monkeypatch.setitem(sys.modules, "otter.test_files", SimpleNamespace(test_case=lambda **_: lambda case: case))
    cases = runpy.run_path("hw/tests/q2.py")
    cases["test_1"](HALF_LOST), cases["test_2"](HALF_LOST)
    with pytest.raises(AssertionError, match="a half is lost"):
        cases["test_3"](HALF_LOST)


def test_gradescope_gets_a_test_for_each_question(folder):
    (folder / "scripts" / "answers.txt").write_text(MU + HALF_LOST)
    assert main(["mark", "hw.toml", "scripts", "--gradescope", "results/results.json"]) == 0
    results = json.loads((folder / "results" / "results.json").read_text())
    assert (results["score"], results["output_format"]) == (5, "text")
    assert [(test["number"], test["score"], test["max_score"]) for test in results["tests"]] == [
        ("1", 3, 3),
        ("2", 2, 3),
    ]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"point": 2}, "Did you mean `points`"),
        ({"points": "2"}, "needs a whole number or a decimal for `points`"),
        ({"questions": ["sigma"]}, "Question 1: .*`sigma`"),
        ({"questions": ["y"]}, "Question 1: `y` holds no unknown"),
        ({"questions": [{"node": "mu", "form": "kernel"}]}, "which is none of"),
        ({"questions": []}, "needs a `model` and"),
        ({"data": DATA | {"notation": "hoff"}}, "Move it above"),
    ],
)
def test_a_fault_in_the_file_is_named(change, expected):
    with pytest.raises(FullcondError, match=expected):
        Assignment({"model": MODEL, "data": DATA, "questions": ["mu"]} | change).check(1, MU)


def test_a_wrong_solution_stops_the_assignment_from_being_set(folder, capsys):
    (folder / "hw.toml").write_text((folder / "hw.toml").read_text().replace("a + n / 2", "a + n"))
    assert main(["assign", "hw.toml"]) == 2
    assert "Your own solution" in capsys.readouterr().err
    assert not (folder / "hw").exists()
