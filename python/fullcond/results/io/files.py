"""Writing a file so that a failure half-way never harms what was there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fullcond.errors import FullcondError, reason_for


def path_from(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FullcondError(f"A file is named by a text or a Path, not by {path!r}.")
    return Path(path).expanduser()


def writable(name: object) -> Path:
    """The path, if a file can be written there. Checking early saves losing a long run to a mistyped folder."""
    path = path_from(name)
    if path.is_dir():
        raise FullcondError(f"`{path}` is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise FullcondError(f"`{path}` cannot be written, because there is no folder `{path.parent}`.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise FullcondError(f"`{path}` cannot be written: permission is denied.")
    return path


@contextmanager
def replacing(path: object) -> Iterator[BinaryIO]:
    """A stream whose contents take the file's place once they are complete."""
    try:
        if (path := writable(path)).exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        draft = target.with_name(f".fullcond-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FullcondError(f"`{path}` could not be written: {reason_for(error)}") from None


def spreadsheet_text(cell: str) -> str:
    """Put a quote before a cell that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip(" \n").startswith(("=", "+", "-", "@", "\t", "\r")) else cell
