"""Small models with their data: `Model.from_bugs(*examples.files("marriages"))`."""

from __future__ import annotations

from pathlib import Path

from fullcond.errors import FullcondError, did_you_mean

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.bug"))


def files(name: str) -> tuple[Path, Path]:
    """The model's file and the data's."""
    if name not in names():
        raise FullcondError(
            f"There is no example `{name}`; there are {', '.join(names())}.{did_you_mean(name, names())}"
        )
    return _FOLDER / f"{name}.bug", _FOLDER / f"{name}.json"


def title(name: str) -> str:
    """The comment that opens the model."""
    return files(name)[0].read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
