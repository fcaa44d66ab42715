"""The functions of mathematics and of R that BUGS lacks or spells otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fullcond.errors import FullcondError
from fullcond.frontends.syntax import Term
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import call, minus


def _log_beta(x: Term, y: Term) -> Term:
    return minus(call("+", call("loggam", x), call("loggam", y)), call("loggam", call("+", x, y)))


def _log_choose(n: Term, k: Term) -> Term:
    return minus(call("logfact", n), call("+", call("logfact", k), call("logfact", minus(n, k))))


def _column_means(matrix: Term) -> Term:
    return call("/", call("colSums", matrix), call(b.EXTENT, matrix, 0))


def _solved(matrix: Term, right: Term | None = None) -> Term:
    return call("solve", matrix) if right is None else call("%*%", call("solve", matrix), right)


def _counts(labels: Term, size: Term | None = None) -> Term:
    counter = b.name("k#")
    levels: Term = call(":", 1, size or call("max", labels))
    if b.is_call(labels, "factor"):
        labels, levels = labels.arguments
    return call(b.ARRAY, counter, levels, call("sum", call("==", labels, counter)))


def _differences(values: Term) -> Term:
    counter = b.name("k#")
    steps = minus(call(b.ELEMENT, values, call("+", counter, 1)), call(b.ELEMENT, values, counter))
    return call(b.ARRAY, counter, call(":", 1, minus(call(b.EXTENT, values, 0), 1)), steps)


def _running_totals(values: Term) -> Term:
    counter, every = b.name("k#"), call(":", 1, call(b.EXTENT, values, 0))
    return call(b.ARRAY, counter, every, call("sum", call("ifelse", call("<=", every, counter), values, 0)))


def _end(values: Term, count: Term, is_tail: bool) -> Term:
    """R's `head` or `tail`. A negative count says how many to leave out."""
    counter, size = b.name("k#"), call(b.EXTENT, values, 0)
    count = call("+", size, count) if b.is_call(count, "-") else count
    position = call("+", counter, minus(size, count)) if is_tail else counter
    return call(b.ARRAY, counter, call(":", 1, count), call(b.ELEMENT, values, position))


def as_rows(values: Term, count: Term) -> Term:
    """A matrix that has these values in each of its rows."""
    return _outer(call("rep", 1, count), values)


def filled(arguments: Sequence[tuple[str | None, Term]]) -> Term:
    """R's `matrix`, filled with one number, or with a vector that is one whole column or, `byrow`, one whole row."""
    given = {label: term for label, term in arguments if label}
    vacant = [label for label in ("data", "nrow", "ncol", "byrow") if label not in given]
    given |= zip(vacant, (term for label, term in arguments if not label), strict=False)
    if given.keys() | {"byrow"} != {"data", "nrow", "ncol", "byrow"}:
        raise FullcondError("Write `matrix(x, nrow, ncol)`, and perhaps `byrow = TRUE`.")
    is_by_row = bool(b.value_of(given.get("byrow")))
    count, length = (given["nrow"], given["ncol"]) if is_by_row else (given["ncol"], given["nrow"])
    rows = as_rows(call("*", given["data"], call("rep", 1, length)), count)
    return rows if is_by_row else call("t", rows)


def _covariance(matrix: Term) -> Term:
    rows = call(b.EXTENT, matrix, 0)
    centred = minus(matrix, as_rows(_column_means(matrix), rows))
    return call("/", call("%*%", call("t", centred), centred), minus(rows, 1))


def _outer(x: Term, y: Term) -> Term:
    return call(b.BESIDE, call("drop", x), call("t", call("drop", y)))


_TABLE: dict[str, Callable[..., Term]] = {
    "Gamma gamma": lambda x: call("exp", call("loggam", x)),
    "lgamma": lambda x: call("loggam", x),
    "factorial": lambda x: call("exp", call("logfact", x)),
    "lfactorial": lambda x: call("logfact", x),
    "B beta": lambda x, y: call("exp", _log_beta(x, y)),
    "lbeta": _log_beta,
    "choose": lambda n, k: call("exp", _log_choose(n, k)),
    "lchoose": _log_choose,
    "log ln": lambda x: call(b.LOG, x),
    b.KERNEL: lambda x: call(b.KERNEL, x),
    "Phi": lambda x: call("phi", x),
    "plogis Invlogit invlogit inv.logit sigmoid": lambda x: call("ilogit", x),
    "qlogis": lambda x: call("logit", x),
    "I Ind return": lambda test: test,
    "which": lambda test: call(b.SELECTION, call(":", 1, call(b.EXTENT, test, 0)), test, 0),
    "is.na": lambda x: call("!", call(b.OBSERVED, x)),
    "is.observed": lambda x: call(b.OBSERVED, x),
    "solve": _solved,
    "det": lambda x: call("exp", call("logdet", x)),
    "tr trace": lambda x: call("sum", call("diag", x)),
    "norm": lambda x: call("sqrt", call("sum", call("^", x, 2))),
    "diag": lambda x, size=None: call("diag", x) if size is None else call("*", x, call("diag", size)),
    "crossprod": lambda x, y=None: call("%*%", call("t", x), y or x),
    "tcrossprod": lambda x, y=None: call(b.BESIDE, x, call("t", y or x)),
    "outer": _outer,
    "drop as.vector as.numeric as.integer": lambda x: call("drop", x),
    "nrow NROW": lambda x: call(b.EXTENT, x, 0),
    "ncol": lambda x: call(b.EXTENT, x, 1),
    "var": lambda x: call("var", x),
    "colSums": lambda x: call("colSums", x),
    "rowSums": lambda x: call("colSums", call("t", x)),
    "colMeans": _column_means,
    "rowMeans": lambda x: _column_means(call("t", x)),
    "tabulate table": _counts,
    "factor": lambda x, levels=None: x if levels is None else call("factor", x, levels),
    "seq.len": lambda count: call(":", 1, count),
    "seq.along": lambda x: call(":", 1, call("length", x)),
    "cumsum": _running_totals,
    "cov": _covariance,
    "weighted.mean": lambda x, w: call("/", call("sum", call("*", w, x)), call("sum", w)),
    "head": lambda x, count: _end(x, count, is_tail=False),
    "tail": lambda x, count: _end(x, count, is_tail=True),
    "diff": _differences,
    "chol": lambda x: call("t", call("cholesky", x)),
    "chol2inv": lambda x: call("solve", call("%*%", call("t", x), x)),
}
FUNCTIONS = {word: function for words, function in _TABLE.items() for word in words.split()}
