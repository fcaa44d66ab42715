"""The density of a few BUGS statements, by scipy. A statement is one line, and `[i]` marks a value for each row."""

import re
from types import SimpleNamespace

import numpy as np
from scipy import special, stats

_STATEMENT = re.compile(r"(?P<name>\w+)(?:\[i\])? (?P<arrow>~|<-) (?P<right>.*?)(?: T\((?P<lower>.*),\))?$")


def _exp_of(law):
    """The law of exp(x), with its parameters on the log scale, where vague priors do not overflow them."""
    return SimpleNamespace(
        logpdf=lambda y, *given: law.logpdf(np.log(y), *given) - np.log(y),
        logsf=lambda y, *given: law.logsf(np.log(y), *given),
        ppf=lambda p, *given: np.exp(law.ppf(p, *given)),
        support=lambda *given: (0, np.inf),
    )


_NAMES = {  # a distribution gives scipy's law, followed by its arguments
    "dnorm": lambda mean, precision: (stats.norm, mean, precision**-0.5),
    "dt": lambda mean, precision, df: (stats.t, df, mean, precision**-0.5),
    "ddexp": lambda mean, rate: (stats.gennorm, 1, mean, 1 / rate),
    "dlogis": lambda mean, rate: (stats.logistic, mean, 1 / rate),
    "dlnorm": lambda mean, precision: (_exp_of(stats.norm), mean, precision**-0.5),
    "dgamma": lambda shape, rate: (stats.gamma, shape, 0, 1 / rate),
    "dexp": lambda rate: (stats.expon, 0, 1 / rate),
    "dweib": lambda shape, rate: (_exp_of(stats.gumbel_l), -np.log(rate) / shape, 1 / shape),
    "dunif": lambda lower, upper: (stats.uniform, lower, upper - lower),
    "dbeta": lambda a, b: (stats.beta, a, b),
    "dpar": lambda shape, least: (stats.pareto, shape, 0, least),
    "dpois": lambda mean: (stats.poisson, mean),
    "dbern": lambda p: (stats.binom, 1, p),
    "dbin": lambda p, trials: (stats.binom, trials, p),
    "dnegbin": lambda p, size: (stats.nbinom, size, p),
    "dcat": lambda equal_weights: (stats.randint, 1, len(equal_weights) + 1),
    "exp": lambda x: np.exp(np.minimum(x, 709)),  # finite, so that a switch at 0 times it is 0
    **{name: getattr(np, name) for name in ("log", "sqrt", "abs", "sin", "cos")},
    "pow": np.float_power,
    "max": np.maximum,
    "min": np.minimum,
    "step": lambda x: 1.0 * (x >= 0),
    "ifelse": np.where,
    "ilogit": special.expit,
    "phi": special.ndtr,
    "icloglog": lambda x: -np.expm1(-np.exp(x)),
}


def parsed(statement):
    """Its name, its arrow, its right side, and the lower bound of its truncation if it has one."""
    return _STATEMENT.match(statement).groups()


def evaluate(expression, values):
    """The value of an expression from families.py, which is Python once its indices are gone."""
    return eval(expression.replace("[i]", "").replace("[]", ""), _NAMES, values)


def log_density(statements, values):
    """The statements' log density, row by row. Definitions are added to `values`, and a label `z[i]` is summed out."""
    total = 0.0
    for number, statement in enumerate(statements):
        name, arrow, right, lower = parsed(statement)
        if arrow == "<-":
            values[name] = evaluate(right, values)
        elif name == "z":
            rest, (law, *given) = statements[number + 1 :], evaluate(right, values)
            either = (law.logpmf(z, *given) + log_density(rest, {**values, "z": z}) for z in (0, 1))
            return total + np.logaddexp(*either)
        elif not right.startswith("dinterval"):
            total = total + _log_term(name, right, lower, values)
    return total


def _log_term(name, right, lower, values):
    """One statement's log density. A missing `y` is censored at `limit`, if the data have one."""
    x, (law, *given) = values[name], evaluate(right, values)
    term = law.logpmf(x, *given) if hasattr(law, "logpmf") else law.logpdf(x, *given)
    if name == "y" and np.isnan(x).any():
        term = np.where(np.isnan(x), law.logsf(values["limit"], *given) if "limit" in values else 0, term)
    if lower is not None:
        term = np.where(x < float(lower), -np.inf, term - law.logsf(float(lower), *given))
    return np.where(np.isfinite(term), term, -np.inf)
