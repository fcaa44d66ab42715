"""What MkDocs needs in order to build pages that were written to be read in the repository too."""

from __future__ import annotations

import html
import logging
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from fullcond import Model, examples

DOCS = Path(__file__).resolve().parent
OUTSIDE = {"index.md": DOCS.parent / "README.md", "changes.md": DOCS.parent / "CHANGELOG.md"}
_CODE_OR_LINK = re.compile(r"^```.*?^```$|`[^`]*`|\[([^][]*)\]\(([\w./-]+)(#[\w-]+)?\)", re.DOTALL | re.MULTILINE)
_FORMULA = re.compile(r'<(div|span) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files: Files, config: Any) -> None:
    for name, path in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, **unused: Any) -> str:
    """Links become relative to the site. One to a file that the site does not hold becomes that file's path."""
    source, pages = OUTSIDE.get(page.file.src_uri, DOCS / page.file.src_uri), {path: n for n, path in OUTSIDE.items()}

    def link(found: re.Match[str]) -> str:
        words, address, anchor = found.groups("")
        if not address:
            return found[0]
        target = (source.parent / address).resolve()
        if target in pages or target.parent == DOCS:
            return f"[{words}]({pages.get(target, target.name)}{anchor})"
        if not target.exists():
            logging.getLogger("mkdocs").warning(f"{source.name} links to {address}, which does not exist.")
        path = target.relative_to(DOCS.parent).as_posix()
        return f"`{path}`" if words.strip("`") in path else f"{words} (`{path}`)"

    return _CODE_OR_LINK.sub(link, markdown)


def on_page_content(content: str, **unused: Any) -> str:
    """Formulas become MathML, which browsers typeset with no script."""

    def mathml(found: re.Match[str]) -> str:
        latex = html.unescape(found[2]).replace("{aligned}", "{align*}")
        return convert(latex, display="block" if found[1] == "div" else "inline")

    # GitHub needs a bar in a table to be escaped even in code, where MkDocs would show the backslash.
    content = re.sub(r"<td>.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), content)
    return re.sub("<!-- player -->", _player, _FORMULA.sub(mathml, content))


def _player(found: re.Match[str]) -> str:
    """The player that stepping.md makes just above this mark."""
    model = Model.from_bugs(*examples.files("marriages"))
    return f"<p>{model.steps(seed=1, scale=0.3).player('alpha', 'beta', sweeps=60)._repr_html_()}</p>"
