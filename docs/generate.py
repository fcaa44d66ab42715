"""Bring the generated parts of the docs up to date with the classes: `python docs/generate.py`."""

from __future__ import annotations

import html
import inspect
import io
import re
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from fullcond import exercises
from fullcond.conditionals.conjugacy import Conjugacy
from fullcond.conditionals.enumeration import Enumerated
from fullcond.distributions import Distribution
from fullcond.distributions.base import by_name
from fullcond.distributions.parameterisations import parameterisations
from fullcond.frontends.bugs.lacking import REASONS
from fullcond.graph.build.builtins import FUNCTIONS, Entry
from fullcond.registry import BUILT_IN
from fullcond.teach.document import Derivation, Display

README = Path(__file__).parent.parent / "README.md"
_NAMES = "language.md", "differences.md", "conditionals.md", "exercises.md"
PAGES = [README, *(Path(__file__).with_name(name) for name in _NAMES)]
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SLOTS = ("", "[]", "[,]")
_KINDS = {0: "number", 1: "vector", 2: "matrix", None: "array"}


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [header.split(", "), ["---"] * len(header.split(", ")), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def in_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def distributions() -> str:
    def row(family: type[Distribution]) -> list[str]:
        parameters = ", ".join(name + _SLOTS[domain.rank] for name, domain in family.signature().items())
        meaning = " ".join((inspect.getdoc(family) or "").split())
        has_cdf = "yes" if family.defines("log_tail") else ""
        return [f"`{family.names[0]}({parameters})`", in_code(family.names[1:]), meaning, has_cdf]

    families = sorted(set(by_name().values()), key=lambda family: (family.value_rank, family.names[0]))
    return table("Call, Aliases, Density or meaning, CDF", map(row, families))


def named() -> str:
    def row(family: type[Distribution]) -> list[str]:
        usual, *others = (", ".join(way.names) for way in parameterisations(family))
        return [f"`{family.names[0]}`", f"`{usual}`", " or ".join(f"`{names}`" for names in others)]

    families = sorted(set(by_name().values()), key=lambda family: family.names[0])
    renamed = (f for f in families if [way.names for way in parameterisations(f)] != [tuple(f.signature())])
    return table("Distribution, The usual parameters, Other choices", map(row, renamed))


def functions() -> str:
    def takes(entry: Entry) -> str:
        if entry.ranks is None:
            return f"{entry.arity or 'any number of'} operand{'s' * (entry.arity != 1)}, element by element"
        kinds = ", ".join(_KINDS[rank] for rank in entry.ranks)
        return kinds if entry.arity else f"{kinds}, ..." if len(entry.ranks) == 1 else f"{kinds} (optional)"

    names: dict[str, list[str]] = {}
    for name, entry in sorted(FUNCTIONS.items()):
        names.setdefault(takes(entry), []).append(name)
    return table("Arguments, Functions and operators", ([kind, in_code(names[kind])] for kind in sorted(names)))


def lacking() -> str:
    return table("Names, What they are", ([in_code(names.split()), reason] for names, reason in REASONS.items()))


def _pairs() -> list[type]:
    return sorted(BUILT_IN.subclasses(Conjugacy), key=lambda pair: (pair.prior.family, pair.likelihood.family))


def pairs() -> str:
    def row(pair: type) -> list[str]:
        way = f"its {pair.through.parameter} is {pair.through.form}"
        return [f"[{pair.__name__}](#{pair.__name__.lower()})", pair.prior.family, pair.likelihood.family, way]

    return table("Class, Node, Child, Applies when", map(row, _pairs()))


def derivations() -> str:
    return "\n".join(f"### {c.__name__}\n\n```text\n{inspect.getdoc(c)}\n```\n" for c in (*_pairs(), Enumerated))


def bank() -> str:
    def entry(exercise: exercises.Exercise) -> str:
        asked = (f"# {question}\n{question.solution.strip()}\n" for question in exercise.questions)
        return (
            f"### {exercise.title}\n\n`{exercise.name}`. {html.escape(exercise.statement, quote=False)}\n\n"
            f"```text\n{exercise.code}```\n\n"
            f'<details markdown="1"><summary>Solution</summary>\n\n```text\n{"".join(asked)}```\n\n</details>\n'
        )

    return "\n".join(f"## {topic}\n\n" + "\n".join(map(entry, each)) for topic, each in exercises.by_topic().items())


def readme_example() -> dict[str, Any]:
    """The variables that the README's first example leaves."""
    code, namespace = README.read_text("utf-8").split("```python\n")[1].split("```")[0], {}
    with redirect_stdout(io.StringIO()):
        exec(code.replace(".sample()", ".sample(seed=1)"), namespace)
    return namespace


def derivation() -> str:
    """Its formulas after the joint density, without the words between them."""
    return Derivation([b for b in readme_example()["derivation"].blocks if isinstance(b, Display)][1:]).markdown


def current(text: str) -> str:
    makers = distributions, named, functions, lacking, pairs, derivations, derivation, bank
    parts = {part.__name__: part for part in makers}
    return _GENERATED.sub(lambda found: f"{found[1]}\n{parts[found[2]]()}\n{found[3]}", text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page.read_text("utf-8")), "utf-8", newline="\n")
