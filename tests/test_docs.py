"""Every code block in the manual runs, a page's blocks in order, and prints what the page says that it does."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt

from fullcond.cli import main

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
GENERATE = runpy.run_path(str(ROOT / "docs" / "generate.py"))
COMMANDS = 'python() { "$PYTHON" "$@"; }; fullcond() { python -m fullcond "$@"; }\n'
ONLY_FULLCOND = re.compile(r"""(fullcond( +('[^']*'|"[^"$]*"|[\w./=-]+))*( +#.*)?\n)+""")
NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?")


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    """An empty folder; and afterwards, no figure that a page made."""
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHON", sys.executable)
    yield
    plt.close("all")


def bash(script, *options):
    if not (program := shutil.which("bash")):
        pytest.skip("There is no bash.")
    run = subprocess.run([program, *options, "-c", COMMANDS + script], input="", capture_output=True, encoding="utf-8")
    assert run.returncode == 0, f"{script}\n{run.stdout}{run.stderr}"
    return run.stdout


def words(text):
    """Draws change with the sampler, and the spacing with them."""
    return " ".join(NUMBER.sub("0", text).split())


def run_page(text, capsys):
    namespace, printed = {"__name__": "manual"}, ""
    for block in MarkdownIt().parse(text):
        if block.type not in ("fence", "code_block"):
            printed = ""
        elif block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, "the page", "exec"), namespace)
            printed = capsys.readouterr().out
        elif block.info == "sh" and ONLY_FULLCOND.fullmatch(block.content):  # a process for each would triple the time
            for line in block.content.splitlines():
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
            printed = capsys.readouterr().out
        elif block.info in ("sh", "bash"):
            printed = bash(block.content, "-eo", "pipefail") if block.info == "sh" else bash(block.content, "-n")
        elif block.info != "r":  # which `make test-r` runs
            assert block.info == "text", f"Line {block.map[0] + 1}: fence this as python, sh, bash, r or text."
            for line in block.content.splitlines() if printed else ():
                assert words(line).strip(". ") in words(printed), f"`{line}` is not in:\n{printed}"


@pytest.mark.parametrize("name", PAGES)
def test_a_page_runs(name, capsys):
    run_page(PAGES[name].read_text("utf-8"), capsys)


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint('gamma')\n```\n```text\nbeta\n```",
        "```sh\nfalse | cat\ntrue\n```",
        "```sh\nfullcond sample no.bug\n```",
        "```bash\nif then\n```",
        "    an indented block",
    ],
)
def test_a_wrong_page_fails(page, capsys):
    with pytest.raises(AssertionError):
        run_page(page, capsys)


@pytest.mark.parametrize("page", GENERATE["PAGES"], ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    text = page.read_text("utf-8")
    assert "<!-- generated" in text
    assert GENERATE["current"](text) == text, "Run `python docs/generate.py`."


def test_the_readme_shows_the_posterior_of_its_example():
    summary = GENERATE["readme_example"]()["fit"].summary()
    for name in ("alpha", "beta"):
        row = re.search(rf"^{name} +\d.*", PAGES["README.md"].read_text("utf-8"), re.MULTILINE)[0]
        mean, *_, error = map(float, row.split()[1:7])
        assert abs(mean - summary["mean"][name]) < 5 * (error**2 + summary["mcse"][name] ** 2) ** 0.5
