"""The `fullcond` command. It exits with 0 on success, 1 for a wrong answer or an unconverged run, 2 for bad input."""

from __future__ import annotations

import argparse
import errno
import gc
import glob
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fullcond.errors import FullcondError, reason_for

BAD_INPUT = 2
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports them
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. An error is printed as a message, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may hold what the terminal cannot show
    try:
        arguments = _parser().parse_args(argv)
        _expand_wildcards(arguments)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except SystemExit as stop:  # from argparse, after the help or a complaint
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _failed("Stopped.", INTERRUPTED)
    except FullcondError as error:
        return _failed(str(error))
    except OSError as error:
        if error.errno in _CLOSED_PIPE and not error.filename:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
            return BROKEN_PIPE
        return _failed(f"{error.filename}: {reason_for(error)}" if error.filename else str(error))
    except MemoryError:
        return _failed("There is not enough memory. Keep fewer nodes with --keep, or fewer draws with --thin.")
    except Exception as error:
        if os.environ.get("FULLCOND_DEBUG"):
            raise
        return _failed(
            f"This is a fault in fullcond itself ({type(error).__name__}: {error}). "
            "Run it again with FULLCOND_DEBUG=1 to see where, and please report it."
        )


def _expand_wildcards(arguments: argparse.Namespace) -> None:
    """Put the files that match in place of a path such as `answers/*.txt`, which Windows's shells pass on as it is."""

    def matches(item: object) -> Sequence[object]:
        is_pattern = isinstance(item, Path) and "*" in str(item) and not os.path.exists(item)
        return sorted(map(Path, glob.glob(str(item)))) if is_pattern else []

    for items in vars(arguments).values():
        if isinstance(items, list):
            items[:] = [each for item in items for each in matches(item) or [item]]


def _failed(message: str, status: int = BAD_INPUT) -> int:
    print(f"fullcond: {message}", file=sys.stderr)
    return status


class _Version(argparse.Action):
    """Prints the version. argparse's own action would look it up on every run, which is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object, **unnamed: object) -> None:
        from importlib.metadata import version

        print(f"fullcond {version('fullcond')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    # Importing makes no garbage, but searching the modules for some, now and at exit, takes a tenth of a short run.
    gc.disable()
    from fullcond.cli import assign, describe, example, exercise, sample, saved, teach

    gc.freeze()
    gc.enable()
    parser = argparse.ArgumentParser(
        prog="fullcond",
        description="A Gibbs sampler that shows its work.",
        epilog="Start with `fullcond example marriages`. `fullcond COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(
        name: str, run: Callable[[argparse.Namespace], int], about: str, **options: Any
    ) -> argparse.ArgumentParser:
        options.setdefault("description", f"{about[0].upper()}{about[1:]}.")
        command = subparsers.add_parser(name, help=about, **options)
        command.set_defaults(run=run)
        return command

    for module in (sample, saved, teach, describe, example, exercise, assign):
        module.register(add_command)
    return parser
