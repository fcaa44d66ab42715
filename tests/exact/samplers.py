"""The two samplers that are judged. Each returns the named nodes' draws, as (chain, draw), and if it has converged."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import arviz as az
import numpy as np

import fullcond as fc

_CHAINS, _WARMUP, _DRAWS = 4, 2000, 10_000  # for JAGS
_RHAT_LIMIT, _LEAST_ESS = 1.01, 400
_JAGS_SECONDS = 60


class RefusedError(Exception):
    """The sampler stopped with an error message of its own."""


def fullcond(case, names, seed):
    """A bare `sample()`, and its own verdict."""
    try:
        fit = fc.Model.from_bugs(case.code, case.arrays).sample(seed=seed, cores=1)
    except fc.FullcondError as error:
        raise RefusedError(str(error)) from error
    return {name: np.asarray(fit[name], float) for name in names}, fit.converged


def jags(case, names, seed):
    """The `jags` program from its own initial values, with the R-hat and effective sample sizes that a user checks."""
    chains, data = range(1, _CHAINS + 1), case.arrays
    script = ['model in "model.bug"', 'data in "data.R"', f"compile, nchains({_CHAINS})"]
    script += [f'parameters in "inits{chain}.R", chain({chain})' for chain in chains]
    script += ["initialize", f"update {_WARMUP}", *(f"monitor {name}" for name in names), f"update {_DRAWS}", "coda *"]
    # JAGS cannot start a censored value by itself.
    inits = _in_r({"y": np.where(data["over"], 1.1 * data["limit"], np.nan)}) if "over" in data else ""
    files = {"model.bug": case.code, "data.R": _in_r(data), "script": "\n".join([*script, "exit\n"])}
    for chain in chains:
        files[f"inits{chain}.R"] = f'{inits}".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}{chain}\n'
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        done = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, text=True, timeout=_JAGS_SECONDS)
        if done.returncode or not (index := Path(folder, "CODAindex.txt")).exists():
            raise RefusedError(done.stderr)
        order = index.read_text().split()[::3]
        values = np.array([np.loadtxt(Path(folder, f"CODAchain{chain}.txt"), usecols=1) for chain in chains])
    draws = dict(zip(order, np.split(values, len(order), axis=1), strict=True))
    return draws, all(map(_looks_converged, draws.values()))


def _looks_converged(x):
    if np.ptp(x) == 0:
        return x[0, 0] % 1 == 0  # a discrete node may be certain
    return az.rhat(x) < _RHAT_LIMIT and min(az.ess(x, method="bulk"), az.ess(x, method="tail")) >= _LEAST_ESS


def _in_r(arrays):
    """The text that R's `dump` would write."""
    lines = []
    for name, array in arrays.items():
        values = ", ".join("NA" if np.isnan(x) else repr(x) for x in array.ravel(order="F").tolist())
        lines.append(f'"{name}" <- structure(c({values}), .Dim = c({", ".join(map(str, array.shape))}))\n')
    return "".join(lines)
