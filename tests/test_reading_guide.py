"""docs/architecture.md names only files and code that exist, and lists the layers in their true order."""

import re
from pathlib import Path

import pytest

from test_layers import LAYERS, PACKAGE

ROOT = Path(__file__).parent.parent
GUIDE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
PATH = re.compile(r"`([\w/]+\.(?:py|rs)|\w+/[\w/]*)`")
NAME = re.compile(r"`(\w+)`")


def located(path):
    return (ROOT if path.startswith(("python/", "rust/", "tests/")) else PACKAGE) / path


def rows_under(heading):
    section = GUIDE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("|") and PATH.search(line)]


def test_every_path_exists():
    paths = PATH.findall(GUIDE)
    assert paths
    assert [path for path in paths if not located(path).exists()] == []


@pytest.mark.parametrize("heading", ["How `tau` is drawn", "Explaining and checking", "Glossary"])
def test_a_row_s_names_are_in_its_files(heading):
    rows = rows_under(heading)
    assert rows
    for row in rows:
        source = "".join(located(path).read_text("utf-8") for path in PATH.findall(row) if not path.endswith("/"))
        assert set(NAME.findall(row)) <= set(re.findall(r"\w+", source)), row


def test_the_layers_are_those_that_are_enforced():
    listed = [[Path(path).stem for path in PATH.findall(row.split("|")[1])] for row in rows_under("The layers")]
    public = [[name for name in names if not name.startswith("_") and "." not in name] for names in LAYERS]
    assert listed == [names for names in public if names]
