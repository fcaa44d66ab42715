"""The course: thirteen scripts that also open as notebooks, and the helpers that they import.

Each file in `solutions/` goes on from where its tutorial ends, so it is run by adding it to the tutorial.
"""

from __future__ import annotations

import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from fullcond.errors import FullcondError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

    from fullcond.teach.document import Derivation
    from fullcond.teach.stepping import Steps

_FOLDER = Path(__file__).parent
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[0-9]*.py"))


def find(name: str | int) -> str | None:
    """The tutorial that 2, "02" or "02_marriages" stands for."""
    return next((own for own in names() if str(name) in (own, own[:2], own[:2].lstrip("0"))), None)


def title(name: str | int) -> str:
    """Its first heading."""
    return script(name).splitlines()[1].lstrip("# ")


def script(name: str | int, *, solutions: bool = False, seed: int | None = None) -> str:
    """The text, in jupytext's percent format. `solutions` unfolds the working, and adds answers at the end."""
    if (found := find(name)) is None:
        raise FullcondError(
            f"There is no tutorial `{name}`; they are 1 to {len(names())}.{did_you_mean(str(name), names())}"
        )
    folders = [_FOLDER, _FOLDER / "solutions"] if solutions else [_FOLDER]
    text = "\n".join((folder / f"{found}.py").read_text(encoding="utf-8") for folder in folders)
    if solutions:
        text = re.sub(r"^solution\((.*)\)$", r"solution(\1, folded=False)", text, flags=re.MULTILINE)
    return text if seed is None else re.sub(r"^SEED = \d+", f"SEED = {seed:d}", text, flags=re.MULTILINE)


def notebook(name: str | int, *, solutions: bool = False, seed: int | None = None) -> str:
    """The same as the text of an .ipynb file. It is the same every time, so a copy can be told from an edited one."""
    try:
        import jupytext
    except ImportError:
        raise FullcondError("Notebooks need jupytext: pip install jupytext") from None
    book = jupytext.reads(script(name, solutions=solutions, seed=seed), "py:percent")
    book.metadata = {"kernelspec": _KERNEL}
    for number, cell in enumerate(book.cells, 1):
        cell.id, cell.metadata = f"cell-{number}", {}
    return f"{jupytext.writes(book, 'ipynb')}\n"


def _is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def show(thing: object) -> None:
    """Typeset a derivation, a table or a diagram in a notebook. In a script, print it or draw it."""
    from fullcond.results.diagram import Diagram  # here, since the command line imports this file

    if _is_in_notebook():
        sys.modules["IPython.display"].display(thing)
    elif isinstance(thing, Diagram):
        from matplotlib import pyplot

        panel = pyplot.figure(layout="constrained").subplots()
        panel.imshow(pyplot.imread(io.BytesIO(thing.png)))
        panel.set_axis_off()
        pyplot.show()
    else:  # pandas would leave out columns to fit the terminal
        print(thing.to_string() if hasattr(thing, "to_string") else thing, end="\n\n")


def solution(derivation: Derivation, *, folded: bool = True) -> None:
    """The working of a problem that the reader has just been set: behind a click, or in a script, not printed."""
    if _is_in_notebook():
        summary = f"<details{'' if folded else ' open'}><summary>The working: open it when you have tried</summary>"
        markdown = f"{summary}\n\n{derivation.markdown}\n</details>"
        sys.modules["IPython.display"].display({"text/markdown": markdown}, raw=True)
    elif folded:
        print("[The working is hidden. To see it, add `folded=False` to this call, or run with --solutions.]\n")
    else:
        show(derivation)


def play(steps: Steps, x: str, y: str) -> None:
    """In a notebook, show the player with the path of `x` and `y`. In a script, say how to open it."""
    if _is_in_notebook():
        show(steps.player(x, y))
    else:
        print(f'[To play with it in a browser: steps.player("{x}", "{y}").save("steps.html")]\n')


def islands() -> pd.DataFrame:
    """Kinds of tool in ten societies of Oceania, from Kline and Boyd (2010), Proc. R. Soc. B 277, 2559-2564.

    `contact` is 1 for much contact with other islands, and `group` sorts the societies into three classes by size.
    """
    import pandas as pd

    return pd.DataFrame(
        {
            "log_pop": [7.0, 7.3, 8.2, 8.5, 8.9, 9.0, 9.1, 9.4, 9.8, 12.5],
            "contact": [0, 0, 0, 1, 1, 1, 1, 0, 1, 0],
            "group": [1, 1, 1, 1, 2, 2, 2, 3, 3, 3],
            "tools": [13, 22, 24, 43, 33, 19, 40, 28, 55, 71],
        }
    )
