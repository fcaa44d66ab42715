"""Which program a model was written for. JAGS and WinBUGS give a few texts different meanings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum

from fullcond.frontends.syntax import Assignment, Call, Loop, Number, Statement, Stochastic, Term, terms_in

# The distributions, and then the functions, that the other program refuses.
_ONLY_WINBUGS = {
    *("dflat", "dloglik", "dgeom", "dgeom0", "dgev", "dgpar", "gen.gamma", "car.normal", "car.proper"),
    *("mv.car", "dpois.conv", "spatial.exp", "spatial.disc"),
    *("ranked", "cumulative", "density", "deviance"),
}
_ONLY_JAGS = {
    *("dinterval", "dround", "dsum", "dsample", "dmnorm.vcov", "dbetabin", "dscaled.gamma", "dscaled.wishart"),
    *("v1.dround", "dordered.logit", "dordered.probit"),
    *("ifelse", "length", "dim", "c", "rep", "order", "^", "%*%", "<", "<=", ">", ">=", "==", "!=", "&&", "||"),
}


class Dialect(Enum):
    """The program that a model was written for."""

    JAGS = "JAGS"
    WINBUGS = "WinBUGS"
    UNCLEAR = "unclear"  # there is no evidence, or there is some each way


def dialect_of(block: Iterable[Statement], of_data: Dialect | None = None) -> Dialect:
    """Tell the dialect from the model's syntax or, if that does not decide, from the format of its data.

    Data in JAGS's format decide nothing, since WinBUGS's models are often run from R. A fit that was saved with an
    unclear dialect says so in its data, and stays unclear.
    """
    if len(found := set(evidence(block))) == 1 and of_data is not Dialect.UNCLEAR:
        return found.pop()
    return Dialect.WINBUGS if of_data is Dialect.WINBUGS else Dialect.UNCLEAR


def evidence(block: Iterable[Statement]) -> Iterator[Dialect]:
    """For each part of a model that only one program would accept, yield that program."""
    for statement in block:
        if isinstance(statement, Loop):
            yield from evidence(statement.body)
            continue
        for term in terms_in(statement.value if isinstance(statement, Assignment) else statement.distribution):
            if isinstance(term, Call):
                if term.function in _ONLY_WINBUGS or (term.function, len(term.arguments)) in (("rank", 2), ("df", 4)):
                    yield Dialect.WINBUGS
                if term.function in _ONLY_JAGS:
                    yield Dialect.JAGS
        if isinstance(statement, Stochastic):
            if statement.bounds and statement.bounds.kind == "C":
                yield Dialect.WINBUGS
            if any(isinstance(term, Call) and term.function != "-" for term in statement.distribution.arguments):
                yield Dialect.JAGS  # WinBUGS takes no expressions as parameters


def as_index(term: Term) -> Term:
    """Read the index `1:k - 1` as `1:(k - 1)`, since JAGS's reading of it would start before the array does."""
    match term:
        case Call("+", (Call(":", (Number(first) as start, end)), Call("-", (Number(less),)) as minus)):
            if first - less < 1:
                return Call(":", (start, replace(term, arguments=(end, minus))), term.place)
    return term
