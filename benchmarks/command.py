"""What the commands share: their arguments, surviving a case that fails, and Markdown."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeVar

from benchmarks.cases import CASES, HEADLINE, SHAPES, Case
from benchmarks.machine import processor

T = TypeVar("T")
_MOST_BYTES = 8 * 10**9


def parser(description: str | None, cases: Collection[str] = (), seconds: float = 900) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument(
        "cases", nargs="*", default=list(cases), metavar="CASE", help=f"(default: {' '.join(cases) or 'all'})"
    )
    found.add_argument("--seed", type=int, default=1)
    found.add_argument("--seconds", type=float, default=seconds, help="the time that fullcond may take over one case")
    return found


def chosen(asking: argparse.ArgumentParser, names: list[str], known: Collection[str]) -> list[str]:
    if unknown := [name for name in names if name not in known]:
        asking.error(f"no such name: {', '.join(unknown)}. Choose from {', '.join(known)}")
    return names or list(known)


def parse_cases(asking: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[Case]]:
    asking.add_argument("--chimpanzees", type=Path, metavar="CSV", help="the real data, in place of simulated ones")
    asking.add_argument("--shapes", action="store_true", help="the cases of other shapes, not the headline ones")
    arguments = asking.parse_args()
    if arguments.chimpanzees and not arguments.chimpanzees.is_file():
        asking.error(f"no such file: {arguments.chimpanzees}")
    names = chosen(asking, arguments.cases or list(SHAPES if arguments.shapes else HEADLINE), CASES)
    return arguments, [CASES[name].with_chimpanzees(arguments.chimpanzees) for name in names]


def isolated(seconds: float, work: Callable[..., T], *arguments: Any) -> T:
    """In a process of its own, under caps on time and memory, so that a crash or a hang costs one case alone.

    The cap is on wall time: under one on CPU time, Linux advances the CPU clock only every few milliseconds.
    """

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        theirs.send(work(*arguments))

    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=capped)
    process.start()
    theirs.close()
    try:
        if not ours.poll(seconds):
            raise RuntimeError(f"no answer in {seconds:g} s")
        return ours.recv()
    except EOFError:
        raise RuntimeError("its process died") from None
    finally:
        process.kill()
        process.join()


class Table:
    """Printed a row at a time. Whatever fails is named in the last line, and makes the exit status 1."""

    def __init__(self, *headings: str) -> None:
        self._failures: list[str] = []
        self.row(*headings)
        self.row("---", *["---:"] * (len(headings) - 1))

    def row(self, *cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    def attempt(self, what: str, work: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return work(*arguments)
        except (RuntimeError, OSError) as error:
            self.fail(what, error)
            return None

    def fail(self, what: str, why: object) -> None:
        print(f"{what}: {why}", file=sys.stderr)
        self._failures.append(what)

    def close(self, note: str, summary: str, cases: Collection[Case] = ()) -> int:
        credits = "".join(f" The chimpanzees data: {case.credit}." for case in cases if case.name == "chimpanzees")
        failures = f"; FAILED: {', '.join(self._failures)}" if self._failures else ""
        print(f"\n{note} Measured on {processor()}.{credits}\n\n{summary}{failures}")
        return int(bool(self._failures))


def figure(value: float | None, unit: str = "") -> str:
    """Three significant digits."""
    return "-" if value is None else f"{float(f'{value:.3g}'):,.12g}{unit}"


def overall(ratios: dict[str, float]) -> str:
    if not ratios:
        return "nothing was compared"
    worst = min(ratios, key=ratios.__getitem__)
    mean, least = figure(geometric_mean(ratios.values()), "x"), figure(ratios[worst], "x")
    return f"geometric mean {mean} on {len(ratios)} case{'s' * (len(ratios) > 1)}, least {least} on {worst}"


def steepest(growths: dict[str, float]) -> str:
    worst = max(growths, key=growths.__getitem__, default=None)
    return f"most {figure(growths[worst], 'x')} on {worst}" if worst else "nothing was compared"
