"""Speed of one model in spellings that keep its posterior, under each plan. Building and planning are counted."""

from __future__ import annotations

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import fullcond as fc
from benchmarks.command import Table, chosen, figure, isolated, parser, steepest
from benchmarks.metric import Score, distance, score
from benchmarks.ours import finish_imports, watched

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MODELS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_MOST_ERRORS = 5  # Monte Carlo standard errors by which a mean or an sd may differ from the first spelling's
_CONVERGED = 1.02  # an R-hat above which those errors mean little


def data_for(name: str) -> dict[str, Any]:
    """Simulated data, in every form that a spelling reads. The schools are those of Rubin (1981)."""
    if name == "schools":
        return {"J": 8, "y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
    rng, groups, times, columns = np.random.default_rng(1), 40, np.linspace(0, 2, 5), 15
    rows, group, x = groups * len(times), np.repeat(np.arange(groups), len(times)), np.tile(times, groups)
    design = np.column_stack([np.ones(rows), rng.normal(2, 1, (rows, columns - 1))])
    eta, noise = rng.normal(0.3, 0.7, groups)[group] + 0.4 * x, rng.normal(0, 1, rows)
    y = {
        "regression": design @ rng.normal(0, 0.5, columns) + noise,
        "robust": design[:, :4] @ rng.normal(0, 0.5, 4) + rng.standard_t(4, rows),
        "mixture": rng.choice([-1.5, 1.5], rows) + noise,
        "level": rng.normal(0, 0.3, rows).cumsum() + noise,
    }.get(name, eta + rng.normal(0, 0.4, groups)[group] * x + 0.5 * noise)
    hit = rng.random((rows, 3)) < 1 / (1 + np.exp(-eta[:, None]))
    sizes = {"N": rows, "K": columns, "J": groups, "T": len(times)}
    constants = {"zeros": np.zeros(rows), "ones": np.ones(rows), "I": np.eye(columns)}
    predictors = {"X": design, "g": group + 1, "x": x, "time": times}
    responses = {"y": y, "exp_y": np.exp(y), "Y": y.reshape(groups, -1), "count": rng.poisson(np.exp(eta))}
    return sizes | constants | predictors | responses | {"hit": hit, "hits": hit.sum(1), "misses": 3 - hit.sum(1)}


def build(name: str, spelling: str, data: dict[str, Any]) -> fc.Model:
    code, change = MODELS[name]["code"], MODELS[name]["spellings"].get(spelling, {})
    if isinstance(change, str):
        return fc.Model.from_stan(change, data)
    for old, new in change.items():
        assert old in code, f"{name} has no `{old}`"
        code = code.replace(old, new)
    return fc.Model.from_bugs(code, data)


def measure(name: str, spelling: str, plan: str, seed: int) -> Score:
    warnings.simplefilter("ignore")  # most spellings leave some of the data unused
    data, start = data_for(name), time.process_time()
    fit = build(name, spelling, data).sample(1000, plan=plan, seed=seed, cores=1, progress=False)
    return score(watched(fit, MODELS[name]["watch"]), time.process_time() - start)


def main() -> int:
    asking = parser(__doc__, seconds=60)
    asking.add_argument("--plans", default="textbook,nuts", help="to run beside the default one")
    arguments = asking.parse_args()
    plans = ["auto", *filter(None, arguments.plans.split(","))]
    finish_imports()
    table, by_spelling, by_plan = Table("Model", *plans), {}, {}
    for name in chosen(asking, arguments.cases, MODELS):
        speeds, reference = {}, None
        for spelling in ["first", *MODELS[name]["spellings"]]:
            case, found = f"{name}, {spelling}", {}
            for plan in plans:
                job = arguments.seconds, measure, name, spelling, plan, arguments.seed
                if result := table.attempt(f"{case}, {plan}", isolated, *job):
                    found[plan], reference = result.speed, reference or result
                    errors = max(distance(result.means, reference.means), distance(result.sds, reference.sds))
                    if errors > _MOST_ERRORS and (plan == "auto" or result.rhat < _CONVERGED):
                        table.fail(f"{case}, {plan}", f"differs by {errors:.1f} standard errors")
            table.row(case, *(figure(found.get(plan)) for plan in plans))
            if "auto" in found:
                speeds[case], by_plan[case] = found["auto"], max(found.values()) / found["auto"]
        by_spelling |= {case: max(speeds.values()) / speed for case, speed in speeds.items()}
    summary = f"Slower than the best spelling: {steepest(by_spelling)}. Than the best plan: {steepest(by_plan)}"
    return table.close("The least ESS per CPU second, from the model's text to 4 x 1,000 draws.", summary)


if __name__ == "__main__":
    sys.exit(main())
