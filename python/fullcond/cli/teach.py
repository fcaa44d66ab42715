"""`fullcond explain`, `check` and `step`."""

from __future__ import annotations

import argparse
import csv
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from fullcond.cli.inputs import AddCommand, add_model_arguments, model_from
from fullcond.cli.outputs import refuse_to_overwrite
from fullcond.errors import FullcondError
from fullcond.results.io.files import replacing, spreadsheet_text
from fullcond.teach.teacher import Teacher

if TYPE_CHECKING:
    from fullcond.model import Model
    from fullcond.teach.document import Derivation
    from fullcond.teach.marking.marker import Mark

_DATA_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx")
_FORMATS = {".tex": "latex", ".md": "markdown", ".py": "script"}


def register(add_command: AddCommand) -> None:
    explain = add_command("explain", _explain, "derive the full conditionals")
    add_model_arguments(explain)
    add = explain.add_argument
    about = 'one node, such as "rate[i]"; repeat it for a block (default: the whole sampler)'
    add("--node", action="append", default=[], help=about)
    instead = explain.add_mutually_exclusive_group().add_argument
    instead("--integrate", action="append", default=[], metavar="NODE", help="integrate this out; may be repeated")
    instead("--proposal", metavar="TEXT", help='derive the Metropolis-Hastings ratio, as for "log" or "dgamma(2, 1)"')
    instead("--closed-form", action="store_true", help="derive a conjugate model's posterior and marginal likelihood")
    about = "a script is the sampler in numpy (default: by the name of --out)"
    add("--format", choices=["text", "markdown", "latex", "script"], help=about)
    about = "how the prior's constants appear"
    add("--constants", choices=["written", "symbols", "numbers"], default="written", help=about)
    add("--symbol", action="append", default=[], metavar="NAME=SYMBOL", help="your own for a name; may be repeated")
    add("--out", type=Path, metavar="FILE", help="write to a .tex, .md, .py or text file")

    check = add_command(
        "check",
        _check,
        "mark files of conditionals derived by hand",
        usage="%(prog)s MODEL [DATA] ANSWERS... [options]",
        description="An answer file is in BUGS, LaTeX, plain mathematics or R, such as `tau ~ Gamma(a + n/2, "
        "b + sum((y - mu)^2)/2)`. A chain of proportionalities is checked line by line.",
    )
    add_model_arguments(check)
    add = check.add_argument
    about = "files or folders of answers; all other paths are then data"
    add("--answers", type=Path, nargs="+", default=[], metavar="PATH", help=about)
    add("--node", action="append", default=[], help="a node that must be answered; may be repeated")
    add("--block", action="store_true", help="each file gives the joint conditional of the nodes")
    add("--integrate", action="append", default=[], metavar="NODE", help="the answers have this integrated out")
    add("--general", action="store_true", help="fail answers that hold only for these numbers")
    add("--notation", help="what books disagree on: bda, hoff, bugs, or settings such as normal=variance,gamma=rate")
    add("--csv", type=Path, metavar="FILE", help="also write a row for each file and node")

    step = add_command("step", _step, "watch the textbook sampler, one update at a time")
    add_model_arguments(step)
    add = step.add_argument
    add("--sweeps", type=int, help="show this many and stop (default: wait for Enter, or 1 if not in a terminal)")
    add("--seed", type=int, help="for a run that can be repeated")
    add("--inits", type=Path, metavar="FILE", help="initial values")
    add("--metropolis", action="append", default=[], metavar="NODE", help="give this node Metropolis steps")
    add("--slice", action="append", default=[], metavar="NODE", help="give this node slice steps")
    add("--scale", type=float, metavar="SD", help="of the proposals (default: it adapts)")
    add("--out", type=Path, metavar="FILE", help="write a page to play with, such as steps.html")
    add("--axes", nargs=2, default=[], metavar=("X", "Y"), help='the path on that page, such as mu "log(tau)"')


def _explain(arguments: argparse.Namespace) -> int:
    from fullcond.teach.explain.symbols import with_symbols

    model = model_from(arguments)
    out = arguments.out
    form = arguments.format or _FORMATS.get(out.suffix.lower() if out else "", "text")
    if out:
        refuse_to_overwrite([out], [arguments.model, *arguments.data])
    if form == "script":
        if arguments.node or arguments.integrate or arguments.proposal or arguments.closed_form:
            raise FullcondError("A script samples every node in the textbook's way, so leave out --node and the like.")
        written = model.script()
    else:
        derivation = _derivation(model, arguments)
        derivation = with_symbols(derivation, dict(pair.partition("=")[::2] for pair in arguments.symbol))
        if form == "text":
            written = f"{derivation}\n"
        else:
            written = derivation.latex_document if form == "latex" else derivation.markdown
    if out:
        with replacing(out) as stream:
            stream.write(written.encode())
    else:
        print(written, end="")
    return 0


def _derivation(model: Model, arguments: argparse.Namespace) -> Derivation:
    nodes = arguments.node
    if arguments.closed_form:
        return model.closed_form()
    if arguments.proposal:
        if len(nodes) != 1:
            raise FullcondError("A proposal is for one node. Name it with --node.")
        return model.metropolis(nodes[0], arguments.proposal)
    node = nodes[0] if len(nodes) == 1 else nodes or None
    return model.explain(node, constants=arguments.constants, integrate=arguments.integrate)


def _check(arguments: argparse.Namespace) -> int:
    from fullcond.teach.integrating.request import Request
    from fullcond.teach.marking.files import files_in, marks, marks_for

    if not (answers := arguments.answers):
        count = _data_files(arguments.data)
        arguments.data, answers = arguments.data[:count], arguments.data[count:]
    inputs = [arguments.model, *arguments.data]
    skipped = {path.resolve() for path in (*inputs, arguments.csv) if path}
    if not (files := [file for file in files_in(answers) if file.resolve() not in skipped]):
        raise FullcondError("There are no answer files. Write `fullcond check MODEL DATA ANSWERS...`.")
    if arguments.csv:
        refuse_to_overwrite([arguments.csv], [*inputs, *answers])
    models, nodes = Teacher(model_from(arguments).spec).trial_models, arguments.node
    if arguments.block or arguments.integrate:
        request = Request.of(nodes[0] if len(nodes) == 1 and not arguments.block else nodes, arguments.integrate)
        found = marks_for(models, files, request, arguments.general, arguments.notation)
    else:
        found = marks(models, files, nodes, arguments.general, arguments.notation)
    if arguments.csv:
        with arguments.csv.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
            rows = ([spreadsheet_text(cell) for cell in (m.file, m.node, m.result, m.comment)] for m in found)
            csv.writer(stream).writerows([["file", "node", "result", "comment"], *rows])
    print(_table(found, with_comments=not arguments.csv))
    return 0 if all(mark.ok for mark in found) else 1


def _data_files(paths: Sequence[Path]) -> int:
    """Count the leading paths that are data: the first, unless it must be the answers, and then by suffix."""
    is_data = [path.suffix.lower() in _DATA_SUFFIXES for path in paths]
    if not paths or paths[0].is_dir() or is_data == [False]:
        return 0
    return [*is_data, False].index(False, 1)


def printable(words: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in words)


def _table(found: Sequence[Mark], with_comments: bool) -> str:
    """The marks as text, with a row for each file and a column for each node."""
    nodes = list(dict.fromkeys(mark.node for mark in found if mark.node))
    rows = [["file", *nodes, "right"]]
    complete = 0
    for file, group in groupby(found, key=lambda mark: mark.file):
        own = {mark.node: mark for mark in group}
        cells = [mark.result if (mark := own.get(node) or own.get("")) else "" for node in nodes]
        rows.append([printable(file), *cells, str(sum(mark.ok for mark in own.values()))])
        complete += all(mark.ok for mark in own.values())
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if with_comments and (comments := [mark for mark in found if mark.comment]):
        lines += ["", *(printable(f"{', '.join(filter(None, [m.file, m.node]))}: {m.comment}") for m in comments)]
    return "\n".join([*lines, "", f"{complete} of {len(rows) - 1} files are wholly right."])


def _step(arguments: argparse.Namespace) -> int:
    model = model_from(arguments)
    plan = None
    for node in arguments.slice:
        plan = (plan or model.plan("textbook")).replace(node, "slice")
    options = {"inits": arguments.inits, "metropolis": arguments.metropolis, "scale": arguments.scale}
    steps = model.steps(arguments.seed, plan=plan, **options)
    if arguments.out:
        refuse_to_overwrite([arguments.out], [arguments.model, *arguments.data, *filter(None, [arguments.inits])])
        steps.player(*arguments.axes, sweeps=arguments.sweeps).save(arguments.out)
        print(f"Wrote {arguments.out}. Open it in a browser.")
        return 0
    if arguments.axes:
        raise FullcondError("--axes is for the page, so name one with --out.")
    if arguments.sweeps is not None or not sys.stdin.isatty():
        print(steps.sweeps(1 if arguments.sweeps is None else arguments.sweeps))
        return 0
    print("Enter takes a step, s finishes the sweep, and q quits.")
    sweep = skipped = 0
    for update in steps:
        if update.sweep != sweep:
            sweep = update.sweep
            print(f"\nSweep {sweep}")
        print(update)
        if sweep != skipped:
            reply = sys.stdin.readline()
            if not reply or reply.strip().lower() == "q":
                break
            if reply.strip().lower() == "s":
                skipped = sweep
    return 0
