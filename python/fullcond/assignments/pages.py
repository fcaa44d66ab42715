"""Writing an assignment's files. Its pages escape all that they are given, and need no script or network."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["figure"] = lambda points: f"{round(points, 2):g}"
_TEMPLATES.filters["prose"] = lambda words: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(words))))


def rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write(path: Path, contents: str | dict[str, object]) -> None:
    """Write text as it is, or a table as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = contents if isinstance(contents, str) else json.dumps(contents, indent=1) + "\n"
    path.write_bytes(text.encode(errors="backslashreplace"))


def file_names(students: Iterable[str]) -> dict[str, str]:
    """A name for each student's files that any system accepts, and that no two share, whatever their case."""
    names: dict[str, str] = {}
    for student in students:
        name = re.sub(r"[^\w@+.-]|^\.|\.$", "_", student[:60]) or "_"
        name = re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", name)  # Windows's devices
        while name.casefold() in map(str.casefold, names.values()):
            name += "_"
        names[student] = name
    return names
