"""A recording of the sampler's updates, as one page that needs no server or network. Its script only draws."""

from __future__ import annotations

import html
import os
from functools import cached_property
from pathlib import Path

import jinja2

from fullcond.errors import FullcondError
from fullcond.results.io.files import path_from, replacing
from fullcond.teach.player.recording import Recording

# In a frame of its own, the page shares no styles, names or keys with the notebook or with another player.
_FRAME = (
    '<iframe title="The sampler, one update at a time" srcdoc="{}" allowfullscreen '
    'style="width: 100%; height: 660px; border: 0">Trust this notebook, or run the cell, to see the player.</iframe>'
)


class Player:
    """A page on which to step through a sampler, from `Steps.player`. A notebook shows it."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    @cached_property
    def html(self) -> str:
        """The whole page."""
        environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        return environment.get_template("page.html").render(recording=self.recording)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`, which ends in .html."""
        if path_from(path).suffix.lower() not in (".html", ".htm"):
            raise FullcondError(f"A page's file ends in .html, unlike `{path}`.")
        with replacing(path) as stream:
            stream.write(self.html.encode())

    def _repr_html_(self) -> str:
        return _FRAME.format(html.escape(self.html))

    def __repr__(self) -> str:
        return "<A page on which to step through the sampler. A notebook shows it; `.save('steps.html')` writes it.>"
