"""`fullcond example`."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import Any

from fullcond import examples
from fullcond.cli.outputs import add_output_arguments, check_outputs, present
from fullcond.cli.sample import add_sampling_arguments, sampled
from fullcond.errors import FullcondError
from fullcond.model import Model


def register(subparsers: Any) -> None:
    about = "list the examples, run one, or copy out its files"
    parser = subparsers.add_parser("example", help=about, description=f"{about.capitalize()}.")
    parser.add_argument("name", metavar="NAME", nargs="?", help="leave it out for a list")
    parser.add_argument(
        "--copy", type=Path, nargs="?", const=Path(), metavar="FOLDER", help="write its model and data there, or here"
    )
    add_sampling_arguments(parser)
    add_output_arguments(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.name is None:
        if arguments.copy:
            raise FullcondError(f"Say which example to copy, as in `fullcond example {examples.names()[0]} --copy`.")
        print(*(f"{name:12}{examples.title(name)}" for name in examples.names()), sep="\n")
        print("\n`fullcond example NAME` runs one, and `fullcond example NAME --copy` gives you its files.")
        return 0
    code, data = examples.files(arguments.name)
    if arguments.copy:
        return _copy([code, data], arguments.copy)
    model = Model.from_bugs(code, data)
    check_outputs(arguments, model, [code, data, *(arguments.inits or ())])
    print(model.code, flush=True)
    status = present(sampled(model, arguments), arguments)
    print(f"\n{model.explain()}")
    return status


def _copy(sources: list[Path], folder: Path) -> int:
    targets = [folder / source.name for source in sources]
    for source, target in zip(sources, targets, strict=True):
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise FullcondError(f"`{target}` is already there, and differs. Move it away, or give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in zip(sources, targets, strict=True):
        target.write_bytes(source.read_bytes())
    print(f"Copied. Run it with\n\n    {shlex.join(['fullcond', 'sample', *map(str, targets)])}")
    return 0
