"""Hold `Model.from_stan` to Stan itself, at random values of each program's parameters.

    python benchmarks/stan_agreement.py record PROGRAMS BUILT [NAME...]    needs the package bridgestan
    python benchmarks/stan_agreement.py compare PROGRAMS BUILT [NAME...]   needs only fullcond

PROGRAMS is a folder with each NAME.stan, and NAME.json or one data.json for all. `record` has BridgeStan compile each
program, unless BUILT holds NAME_model.so, and saves what Stan computes in BUILT/NAME.npz. `compare` then requires that
the log densities differ by a constant, that the same points are rejected, and that the transformed parameters, and the
generated quantities that are not random, are equal.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import numpy as np

SPREADS = (0.1, 0.1, 0.3, 0.3, 0.5, 0.5, 1, 1, 1, 1, 2, 2)  # of the unconstrained values at each point
TOLERANCE = 1e-6


def data_text(program: Path) -> str:
    own = program.with_suffix(".json")
    return (own if own.exists() else program.with_name("data.json")).read_text()


def record(program: Path, built: Path) -> str:
    import bridgestan

    library = built / f"{program.stem}_model.so"
    if not library.exists():
        bridgestan.compile_model(shutil.copy(program, built))
    model, rng = bridgestan.StanModel(library, data_text(program)), np.random.default_rng(1)
    names = model.param_names(include_tp=True, include_gq=True)
    densities, values = np.full(len(SPREADS), -np.inf), np.full((len(SPREADS), len(names)), np.nan)
    for k, spread in enumerate(SPREADS):
        point = rng.uniform(-spread, spread, model.param_unc_num())
        values[k, : model.param_num()] = model.param_constrain(point)
        try:
            densities[k] = model.log_density(point, propto=False, jacobian=False)
            values[k, : model.param_num(include_tp=True)] = model.param_constrain(point, include_tp=True)
            values[k] = model.param_constrain(point, include_tp=True, include_gq=True, rng=model.new_rng(1))
        except RuntimeError:  # a rejection
            continue
    np.savez_compressed(
        built / f"{program.stem}.npz", names=names, values=values, densities=densities, free=model.param_num()
    )
    return "recorded"


def arrays_of(names: list[str], values: np.ndarray) -> dict[str, np.ndarray]:
    """From Stan's columns, such as `b.2.1`, to arrays."""
    entries: dict[str, dict[tuple[int, ...], float]] = {}
    for column, value in zip(names, values, strict=True):
        name, *indices = column.split(".")
        entries.setdefault(name, {})[tuple(int(index) - 1 for index in indices)] = value
    return {
        name: np.reshape([own[index] for index in sorted(own)], [size + 1 for size in max(own)])
        for name, own in entries.items()
    }


def computed(spec, state: dict[str, np.ndarray], names) -> dict[str, np.ndarray]:
    lowering = spec.layout.lowering(spec.layout.pack(state, ValueError, strict=False))
    variables = (spec.graph.variables[name] for name in names if name in spec.graph.variables)
    return {each.name: lowering.elements(each, np.arange(each.size)).offset.reshape(each.shape) for each in variables}


def state_of(spec, parameters: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The translation's unknowns: the parameters, the squares of Cholesky factors, and arrays that collect others."""
    state = {}
    for factor in spec.graph.inputs:
        variable = factor.variable
        if (own := parameters.get(variable.name.removesuffix(".squared"))) is not None:
            own = own @ own.swapaxes(-1, -2) if variable.name.endswith(".squared") else own
            state.setdefault(variable.name, np.full(variable.shape, np.nan))
            state[variable.name].flat[factor.elements] = own.flat[factor.elements]
    for variable in {factor.variable for factor in spec.graph.inputs if factor.variable.name not in state}:
        numbers = np.arange(variable.size, dtype=float).reshape(variable.shape)
        for name, copies in computed(spec, {variable.name: numbers}, parameters.keys() - state.keys()).items():
            if (is_copy := ~np.isnan(copies)).any():
                state.setdefault(variable.name, numbers * np.nan).flat[copies[is_copy].astype(int)] = parameters[name][
                    is_copy
                ]
    return state


def log_jacobian(factor: np.ndarray) -> float:
    """Stan's density is of a Cholesky factor L, and the translation's is of L L'."""
    is_of_correlations = np.allclose(np.square(factor).sum(axis=-1), 1)
    powers = np.arange(factor.shape[-1], 0, -1) - is_of_correlations
    return (powers * np.log(np.diagonal(factor, axis1=-2, axis2=-1))).sum()


def compare(program: Path, built: Path) -> str:
    import fullcond as fc

    try:
        model = fc.Model.from_stan(program.read_text(), json.loads(data_text(program)))
    except fc.FullcondError as error:
        return f"refused: {error.message}"
    with np.load(built / f"{program.stem}.npz") as saved:
        names, values, theirs, free = saved["names"].tolist(), saved["values"], saved["densities"], int(saved["free"])
    ours = np.zeros(len(theirs))
    for k, point in enumerate(values):
        parameters = arrays_of(names[:free], point[:free])
        state = state_of(model.spec, parameters)
        factors = (own for name, own in parameters.items() if f"{name}.squared" in state)
        ours[k] = model.log_density(state) + sum(map(log_jacobian, factors))
        derived = arrays_of(names[free:], point[free:]) if k < 3 else {}
        for name, mine in computed(model.spec, state, derived).items():
            gaps = np.abs(mine - derived[name]) / (1 + np.abs(derived[name]))
            if (gaps > TOLERANCE).any():  # NaN stands for a random value
                return f"DIFFERS in {name}, by {np.nanmax(gaps):.3g}"
    is_kept = np.isfinite(theirs)
    if (np.isfinite(ours) != is_kept).any():
        return f"DIFFERS in what it rejects: {ours} against {theirs}"
    if is_kept.sum() < 2:
        return "untested: Stan rejects nearly every point"
    gaps, anchor = (ours - theirs)[is_kept], np.argmin(np.abs(theirs[is_kept]))
    if (np.abs(gaps - gaps[anchor]) > TOLERANCE * (1 + np.abs(theirs[is_kept]))).any():
        return f"DIFFERS in its log density, by {gaps}"
    return "agrees"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=("record", "compare"))
    parser.add_argument("programs")
    parser.add_argument("built")
    parser.add_argument("names", nargs="*")
    verb, programs, built, names = vars(parser.parse_args()).values()
    paths = [Path(programs, f"{name}.stan") for name in names] or sorted(Path(programs).glob("*.stan"))
    outcomes = []
    for path in paths:
        with np.errstate(all="ignore"):
            outcomes.append({"record": record, "compare": compare}[verb](path, Path(built)))
        print(f"{path.stem:50} {outcomes[-1]}", flush=True)
    print(f"{outcomes.count('agrees')} of {len(paths)} agree" if verb == "compare" else "")
    return any(outcome.startswith("DIFFERS") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
