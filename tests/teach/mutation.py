"""Mark right answers in several forms, and slips in them, with data of any scale and amount.

A problem is plain data, as in `problems.py`: "model", "data", "answers" by node, and optionally "units". It is
not resampled if "resized" is false, and "is_slip" may say which changes to an answer make it wrong.
"""

import re
from collections import Counter

import numpy as np
from scipy import stats

import fullcond as fc

SCALES, ROWS = (1e-6, 1e-3, 1, 1e3, 1e6), (3, 10, 100, 1000, 10_000)
OBSERVED = ("y", "x", "t")
# What a slip leaves alone: loops, left sides, comparisons, bounds and the names of functions and arguments.
KEPT = r"for \(.*?\)|\w+(?:\[[^\]]*\])? (?:<-|~)|\w+(?:\[\w+\])? (?:==|>) \w+|\bT\(.*|max\(.*?\)|[\w.]+\(|\w+ = "
OPERAND = re.compile(KEPT + r"|([A-Za-z][\w.]*(?:\[(?:[^\[\]]|\[\w*\])*\])?|\d+\.?\d*)")
BEFORE_A_FACTOR = ("dcat(", "logkernel(log(", "sum(y * log(", "- 1) * log(")  # which may be multiplied by any constant
IN_PYTHON = {
    "dnorm": lambda mean, precision: stats.norm(mean, np.float64(precision) ** -0.5),
    "dgamma": lambda shape, rate: stats.gamma(shape, scale=1 / np.float64(rate)),
    "dinvgamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "dbeta": stats.beta,
    "sd": lambda values: np.std(values, ddof=1),
    **{name: getattr(np, name) for name in ("sum", "mean", "log", "abs")},
}


def rescaled(problem, scale, rows, rng):
    """The data with other rows and in other units. The priors follow the units only half of the time."""
    data, has_scaled_priors = {}, rng.random() < 0.5
    size = problem["data"].get("n") if problem.get("resized", True) else None
    chosen = np.resize(np.arange(size or 1), rows)
    for name, values in problem["data"].items():
        values, power = np.array(values, float), problem.get("units", {}).get(name, 0)
        is_count = not np.nan_to_num(values % 1).any()
        if values.ndim and len(values) == size:
            values = values[chosen]
            values = values if is_count else values * rng.uniform(0.9, 1.1, values.shape)
        if is_count:
            values = values * max(scale, 1) ** power
        elif name in (*OBSERVED, "k") or has_scaled_priors:
            values = values * scale**power
        data[name] = values
    return data | ({"n": rows} if size else {})


def with_numbers_typed(answer, data):
    def typed(match):
        values = data.get(match[1])
        return match[0] if values is None or np.ndim(values) else f"({float(values)!r})"

    return OPERAND.sub(typed, answer)


def slips(answer):
    """Each name and number in turn is dropped from its sum or its product, or is changed by 1%."""
    for match in OPERAND.finditer(answer):
        for slip in ("(0 * {})", "(0 * {} + 1)", "(1.01 * {})") if match[1] else ():
            is_constant_factor = "1.01" in slip and answer[: match.start()].endswith(BEFORE_A_FACTOR)
            if (match[1], slip) != ("1", "(0 * {} + 1)") and not is_constant_factor:
                yield answer[: match.start()] + slip.format(match[1]) + answer[match.end() :]


def in_python(answer, closed_over):
    """The answer as a function of the state, if it is one simple formula. Some data may be built into it."""
    if re.search(r"[\[~=%]|\bT\(|\blambda\b", answer) or not set(re.findall(r"(\w+)\(", answer)) <= IN_PYTHON.keys():
        return None
    code = compile(re.sub(r"\^(\w+|\(.*?\))", r"**\1", answer), "answer", "eval")
    names = [name for name in code.co_names if name not in IN_PYTHON]

    def function(state):
        values = {name: np.asarray((closed_over if name in closed_over else state)[name], float) for name in names}
        return eval(code, IN_PYTHON | values)

    return function


def cases(problem, data, rng, most_slips):
    """Yield (node, form, its text, the answer, whether it is right)."""
    has_gaps = any(np.isnan(values).any() for values in data.values())
    for node, answers in problem["answers"].items():
        for right in answers:
            wrong = rng.permutation(list(slips(right)))[:most_slips].tolist()
            wrong = [text for text in wrong if problem.get("is_slip", lambda *_: True)(node, text)]
            for text in [right, *wrong]:
                forms = {"names": text, "numbers": with_numbers_typed(text, data), "Python": in_python(text, {})}
                if text is right and not has_gaps:  # beside data that cannot change, a slip may be below rounding
                    forms["Python, own data"] = in_python(text, data)
                forms = [(form, answer) for form, answer in forms.items() if answer]
                for form, answer in forms if text is right else [forms[rng.integers(len(forms))]]:
                    yield node, form, text, answer, text is right


def marked(problem, scale, rows, rng, most_slips=4):
    """Count the verdicts, and list those that are wrong. A right answer in the model's names must be general too."""
    data = rescaled(problem, scale, rows, rng)
    model, counts, faults = fc.Model.from_bugs(problem["model"], data), Counter(), []
    for node, form, text, answer, is_right in cases(problem, data, rng, most_slips):
        try:
            verdict = model.check(node, answer, general=is_right and form in ("names", "Python"))
            ok = verdict.ok
        except fc.FullcondError as error:
            ok, verdict = None, error
        counts["right answers" if is_right else "slips" if ok is not None else "slips refused"] += 1
        if bool(ok) != is_right:
            faults.append(f"scale {scale:g}, {rows} rows, {node} in {form}: {text}\n{verdict}")
    return counts, faults
