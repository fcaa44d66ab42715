"""The functions of mathematics and of R that BUGS lacks or spells otherwise."""

from __future__ import annotations

from collections.abc import Callable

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
    return call(b.ARRAY, counter, call(":", 1, size or call("max", labels)), call("sum", call("==", labels, counter)))


def _differences(values: Term) -> Term:
    counter = b.name("k#")
    steps = minus(call(b.ELEMENT, values, call("+", counter, 1)), call(b.ELEMENT, values, counter))
    return call(b.ARRAY, counter, call(":", 1, minus(call(b.EXTENT, values, 0), 1)), steps)


def by_group(values: Term, labels: Term, function: str) -> Term:
    """R's `tapply`."""
    counter = b.name("k#")
    group = call(b.SELECTION, values, call("==", labels, counter), 0)
    return call(b.ARRAY, counter, call(":", 1, call("max", labels)), call(function, group))


def _swept(matrix: Term, margin: Term, values: Term) -> Term:
    if b.value_of(margin) == 1:
        return call("t", _swept(call("t", matrix), b.term_of(2), values))
    return minus(matrix, _outer(call("rep", 1, call(b.EXTENT, matrix, 0)), values))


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
    "sweep": _swept,
    "diff": _differences,
    "chol": lambda x: call("t", call("cholesky", x)),
    "chol2inv": lambda x: call("solve", call("%*%", call("t", x), x)),
}
FUNCTIONS = {word: function for words, function in _TABLE.items() for word in words.split()}
