import runpy
from pathlib import Path

GENERATE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate.py"))


def test_the_generated_parts_are_current():
    for page in GENERATE["PAGES"]:
        assert "<!-- generated" in page.read_text()
        assert GENERATE["current"](page.read_text()) == page.read_text(), "run `python docs/generate.py`"
