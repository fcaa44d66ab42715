"""`fullcond example`: the small models, and the tutorials."""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from fullcond import examples, tutorials
from fullcond.cli import tutorial
from fullcond.cli.inputs import AddCommand
from fullcond.cli.outputs import add_output_arguments, check_outputs, present
from fullcond.cli.sample import add_sampling_arguments, sampled
from fullcond.errors import FullcondError, did_you_mean
from fullcond.model import Model

_command_line = subprocess.list2cmdline if sys.platform == "win32" else shlex.join  # cmd knows no single quotes
_ALL = "tutorials"
_FOR_TUTORIALS = ("notebook", "solutions", "figures")
_USAGE = f"""
fullcond example NAME                         runs one; a tutorial's number will do
fullcond example NAME --copy                  gives you its files
fullcond example {_ALL} --copy --notebook  gives you the whole course, for Jupyter"""


def register(add_command: AddCommand) -> None:
    parser = add_command("example", _run, "list the examples and tutorials, run one, or copy out its files")
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", help=f"leave it out for a list; `{_ALL}` is all of those")
    add("--copy", type=Path, nargs="?", const=Path(), metavar="FOLDER", help="write its files there, or here")
    add = parser.add_argument_group("tutorials").add_argument
    add("--notebook", action="store_true", help="copy it as a Jupyter notebook, and not as a script")
    add("--solutions", action="store_true", help="add the worked answers to the exercises")
    add("--figures", type=Path, metavar="FOLDER", help="save the figures there, and open no windows")
    add_sampling_arguments(parser)
    add_output_arguments(parser)
    parser.set_defaults(defaults=vars(parser.parse_args([])))


def _run(arguments: argparse.Namespace) -> int:
    name = arguments.name
    given = [option for option, default in arguments.defaults.items() if getattr(arguments, option) != default]
    if name is None:
        if given:
            raise FullcondError(f"Say which example or tutorial:{_USAGE}")
        print("Examples", *(f"  {name:24}{examples.title(name)}" for name in examples.names()), sep="\n")
        print("\nTutorials", *(f"  {name:24}{tutorials.title(name)}" for name in tutorials.names()), _USAGE, sep="\n")
        return 0
    if name in examples.names():
        if stray := [option for option in given if option in _FOR_TUTORIALS]:
            raise FullcondError(
                f"--{stray[0]} is for tutorials, and `{name}` is an example. `fullcond example` lists both."
            )
        return _example(arguments)
    if not (chosen := [own for own in tutorials.names() if name == _ALL or own == tutorials.find(name)]):
        hint = did_you_mean(name, [*examples.names(), *tutorials.names(), _ALL])
        raise FullcondError(f"There is no example or tutorial `{name}`.{hint} `fullcond example` lists them.")
    if stray := [option for option in given if option not in ("name", "copy", "seed", *_FOR_TUTORIALS)]:
        raise FullcondError(f"--{stray[0].replace('_', '-')} is not for tutorials. Copy one with --copy, and edit it.")
    return _tutorials(chosen, arguments)


def _example(arguments: argparse.Namespace) -> int:
    """Copy out a small model, or print, sample and explain it."""
    code, data = examples.files(arguments.name)
    if arguments.copy:
        paths = _write({source.name: source.read_bytes() for source in (code, data)}, arguments.copy)
        print(f"Copied. Run it with\n\n    {_command_line(['fullcond', 'sample', *paths])}")
        return 0
    model = Model.from_bugs(code, data)
    check_outputs(arguments, model, [code, data, *(arguments.inits or ())])
    print(model.code, flush=True)
    status = present(sampled(model, arguments), arguments)
    print(f"\n{model.explain()}")
    return status


def _tutorials(chosen: list[str], arguments: argparse.Namespace) -> int:
    """Copy out the chosen tutorials, or run them."""
    render, suffix = (tutorials.notebook, ".ipynb") if arguments.notebook else (tutorials.script, ".py")
    texts = {name: render(name, solutions=arguments.solutions, seed=arguments.seed) for name in chosen}
    if not (arguments.copy or arguments.notebook):
        for name, text in texts.items():
            tutorial.run(name, text, arguments.figures)
        return 0
    if arguments.figures:
        raise FullcondError("--figures is for running a tutorial, so it does not go with --copy or --notebook.")
    ending = f"_solved{suffix}" if arguments.solutions else suffix
    paths = _write({name + ending: text.encode() for name, text in texts.items()}, arguments.copy or Path())
    command = ["jupyter", "lab", paths[0]] if arguments.notebook else ["python", paths[0]]
    print(f"Copied. Start with\n\n    {_command_line(command)}")
    return 0


def _write(files: Mapping[str, bytes], folder: Path) -> list[str]:
    """Write the files and return their paths. If any would replace a file that differs, write none."""
    for name, content in files.items():
        if (path := folder / name).exists() and path.read_bytes() != content:
            raise FullcondError(f"`{path}` is already there, and differs. Move it away, or give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [str(folder / name) for name in files]
