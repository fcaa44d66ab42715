"""The distribution of a formula that holds one draw, such as `x + Poisson(m)` or `1 / rgamma(1, a, b)`."""

from __future__ import annotations

import math
from dataclasses import replace

from fullcond.distributions.parameterisations import matched
from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Call, Term
from fullcond.graph.build.translate import family_of
from fullcond.registry import Registry
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, inside, is_call, value_of

_PRODUCTS = ("*", b.TIMES, b.BESIDE)
_RECIPROCALS = {"dgamma": "dinvgamma", "dinvgamma": "dgamma"}


def has_draw(term: Term) -> bool:
    return any(is_call(part, b.DRAW) for part in inside(term))


def law_of(term: Term, node: str, registry: Registry) -> Call:
    """The distribution of the term. An indicator beside it, such as I(x > 0), truncates the `node`."""
    drawn = [part for part in getattr(term, "arguments", ()) if has_draw(part)]
    if is_call(term, b.DRAW) and isinstance(law := term.arguments[0], Call):
        return law
    if is_call(term, "ifelse") and not has_draw(test := term.arguments[0]):
        first, second = (law_of(case, node, registry) if has_draw(case) else case for case in term.arguments[1:])
        return _by_cases(test, first, second)
    if isinstance(term, Call) and len(drawn) == 1:
        others = [part for part in term.arguments if part is not drawn[0]]
        law = law_of(drawn[0], node, registry)
        if term.function in _PRODUCTS and is_call(others[0], *b.TESTS):
            return truncated(law, others[0], node)
        if term.function in _PRODUCTS and any(is_call(p, *b.TESTS) and node in b.names_in(p) for p in inside(*others)):
            return _truncated_if(law, others[0], node)
        if found := _transformed(term, law, others, registry):
            return found
    raise FullcondError(
        "This is not one distribution. A draw may be shifted, scaled or inverted where that gives a known family; "
        "otherwise name the transformed node on the left, as in `1 / sigma2 ~ Gamma(a, b)`."
    )


def as_dirichlet(term: Term, registry: Registry) -> Call | None:
    """The distribution of `g / sum(g)`, where g is one vector of gammas whose rate is a number."""
    if not is_call(term, "/") or not has_draw(part := term.arguments[0]):
        return None
    if b.structure_of(term.arguments[1]) != b.structure_of(call("sum", part)):
        return None
    gamma = _as_gamma(law_of(part, "", registry), registry)
    return call("ddirch", gamma[1]) if gamma and gamma[0] == "dgamma" and value_of(gamma[2]) else None


def _by_cases(test: Term, first: Term, second: Term) -> Call:
    """One distribution for two cases of the same family. The second may be NaN, for what no case covers."""
    is_last = math.isnan(value_of(second) or 0)
    is_alike = isinstance(first, Call) and is_call(second, first.function) and first.names == second.names
    if not isinstance(first, Call) or not (is_last or is_alike):
        raise FullcondError("The cases must be distributions of one family, written alike. Or write them after `∝`.")
    others = second.arguments if isinstance(second, Call) else [second] * len(first.arguments)
    chosen = [call("ifelse", test, *pair) for pair in zip(first.arguments, others, strict=False)]
    if is_call(first, b.TRUNCATED, b.SHIFTED):
        chosen[0] = _by_cases(test, first.arguments[0], others[0])
    return replace(first, arguments=tuple(chosen))


def _transformed(term: Call, law: Call, others: list[Term], registry: Registry) -> Call | None:
    """The distribution of a function of one draw, such as its reciprocal; None if that is no known family."""
    function, is_first = term.function, not others or term.arguments[0] is not others[0]
    if function in ("drop", "c", "t") and not others:
        return law
    if law.function == b.SHIFTED and function == "+":
        return call(b.SHIFTED, law.arguments[0], call("+", law.arguments[1], *others))
    if law.function in (b.SHIFTED, b.TRUNCATED):
        return None
    if function in ("^", b.POWER) and is_first and value_of(others[0]) in (-1, -0.5):
        inverse = _transformed(call("solve", law), law, [], registry)
        if inverse and value_of(others[0]) == -0.5:
            return _transformed(call("sqrt", law), inverse, [], registry)
        return inverse
    if law.function == "dmnorm" and function == "+" and law.names[:1] == ("mean",):
        mean, *spread = law.arguments
        return replace(law, arguments=(call("+", mean, call("drop", call("+", *others))), *spread))
    if law.function == "dnorm":
        return _normal(term, law, others, is_first, registry)
    if function == "+" and law.function == "dexp":  # which has no memory
        return call(b.TRUNCATED, law, call("+", *others), math.inf)
    if function == "+":
        return call(b.SHIFTED, law, call("+", *others))
    if function in ("solve", "inverse") and not others and law.function == "dwish":
        swapped = tuple({"S": "R", "R": "S"}.get(word or "", word) for word in law.names or ("R", "df"))
        return replace(law, function="dinvwish", names=swapped)
    if (gamma := _as_gamma(law, registry)) is None:
        return None
    family, shape, rate = gamma  # of the draw or, for an inverse gamma, of its reciprocal
    if function == "sqrt" and family == "dgamma":
        return call("dgen.gamma", shape, call("sqrt", rate), 2)
    if function == "sqrt":
        return call("drootinvgamma", shape, rate)
    if function == "solve" and not others:
        return call(_RECIPROCALS[family], shape, rate)
    if function not in (*_PRODUCTS, "/"):
        return None
    family = family if function != "/" or is_first else _RECIPROCALS[family]
    factor = call("/", 1, others[0]) if function == "/" and is_first else others[0]
    return call(family, shape, call("/" if family == "dgamma" else "*", rate, factor))


def _given(law: Call, registry: Registry) -> dict[str, Term]:
    names = tuple(word and word.lstrip("?") for word in law.names)
    way, terms = matched(law.function, family_of(law, registry), law.arguments, names)
    return dict(zip(way.names, terms, strict=True))


def _as_gamma(law: Call, registry: Registry) -> tuple[str, Term, Term] | None:
    if law.function == "dchisqr":
        return "dgamma", call("/", law.arguments[0], 2), b.term_of(0.5)
    if law.function not in _RECIPROCALS or "shape" not in (given := _given(law, registry)):
        return None
    usual, other = ("rate", "scale") if law.function == "dgamma" else ("scale", "rate")
    return law.function, given["shape"], given.get(usual) or call("/", 1, given[other])


def _normal(term: Call, law: Call, others: list[Term], is_first: bool, registry: Registry) -> Call | None:
    given = _given(law, registry)
    mean, (spread, value) = given.pop("mean"), given.popitem()
    if term.function == "%*%" and not is_first and (value_of(mean), value_of(value)) == (0, 1):  # L %*% rnorm(p)
        zeros, covariance = call("rep", 0, call(b.EXTENT, others[0], 0)), call("%*%", others[0], call("t", others[0]))
        return Call("dmnorm", (zeros, covariance), law.place, ("mean", "cov"))
    if term.function == "+":
        mean = call("+", mean, *others)
    elif term.function == "-":
        mean = call("-", mean)
    elif term.function in _PRODUCTS or (term.function == "/" and is_first):
        factor = call("/", 1, others[0]) if term.function == "/" else others[0]
        power = {"sd": 1, "var": 2, "tau": -2}[spread]
        mean, value = call("*", mean, factor), call("*", value, call("^", call("abs", factor), power))
    else:
        return None
    return Call("dnorm", (mean, value), law.place, ("mean", spread))


def _truncated_if(law: Call, factor: Term, node: str) -> Call:
    """A distribution times a factor such as I(z > 0)^y, which holds only where y is not 0."""
    if is_call(factor, "^", b.POWER) and is_call(factor.arguments[0], *b.TESTS):
        return truncated(law, factor.arguments[0], node, call("!=", factor.arguments[1], 0))
    raise FullcondError("A distribution may be multiplied only by indicators, as in I(z > 0)^y. Or write it after `∝`.")


def _comparisons(test: Term) -> list[Term]:
    """The comparisons that must all hold. |x| < c is two."""
    if is_call(test, "&&"):
        return [part for side in test.arguments for part in _comparisons(side)]
    if is_call(test, "<", "<=") and is_call(size := test.arguments[0], "bars", "abs"):
        bound = test.arguments[1]
        return [call(test.function, call("-", bound), *size.arguments), call(test.function, *size.arguments, bound)]
    return [test]


def truncated(law: Call, test: Term, node: str, where: Term | None = None) -> Call:
    """The distribution within the bounds that a test, such as 0 < x < 1, sets on the node, perhaps only somewhere."""
    bounds = [b.term_of(-math.inf), b.term_of(math.inf)]
    if law.function == b.TRUNCATED:
        base, bounds[0], bounds[1] = law.arguments
        assert isinstance(base, Call)
        law = base
    for part in _comparisons(test):
        sides = [b.is_name(side, node) for side in getattr(part, "arguments", ())]
        if not isinstance(part, Call) or part.function[0] not in "<>" or sum(sides) != 1:
            raise FullcondError(f"Beside a distribution, an indicator must bound the node, as I({node} > 0) does.")
        is_upper = sides[0] == (part.function[0] == "<")
        bound = part.arguments[sides[0]]
        is_count = law.function in ("dpois", "dbin", "dnegbin", "dcat", "dgeom", "dgeom0")
        if is_count and "=" not in part.function:
            bound = call("+", bound, -1 if is_upper else 1)
        if value_of(bounds[is_upper]) not in (-math.inf, math.inf):
            bound = call("min" if is_upper else "max", bounds[is_upper], bound)
        bounds[is_upper] = call("ifelse", where, bound, bounds[is_upper]) if where else bound
    return call(b.TRUNCATED, law, *bounds)
