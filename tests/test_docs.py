"""Every Python block in the manual runs, a page's blocks in order."""

import re
from pathlib import Path

import matplotlib
import pytest

from fullcond.conditionals import conjugacy

ROOT = Path(__file__).parent.parent
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_a_page_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace, pairs = {"__name__": "manual"}, list(conjugacy.PAIRS)
    try:
        for number, block in enumerate(BLOCKS[page], 1):
            exec(compile(block, f"{page}, block {number}", "exec"), namespace)
    finally:
        conjugacy.PAIRS[:] = pairs  # a page may register a pair of its own
