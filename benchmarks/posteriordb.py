"""fullcond beside nutpie on posteriordb, both given the same unchanged Stan program.

    python benchmarks/posteriordb.py fullcond CLONE [NAME...] > ours.jsonl
    $PEERS_PYTHON benchmarks/posteriordb.py nutpie CLONE [NAME...] > nutpie.jsonl    needs BridgeStan
    python benchmarks/posteriordb.py compare ours.jsonl nutpie.jsonl

CLONE is a checkout of stan-dev/posteriordb, and one posterior is taken for each of its programs. Both samplers keep
4 x 1,000 draws on one core. fullcond's time runs from the program's text to the draws. nutpie's leaves out compiling,
and is that of the better of its diagonal and low-rank metrics.
"""

import argparse
import json
import multiprocessing
import os
import re
import time
import zipfile
from pathlib import Path
from statistics import median

for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402

LOW_RANK_PARAMETERS = 100  # past this, nutpie's low-rank warm-up takes minutes
SCORED_ELEMENTS = 50  # of each parameter, evenly spaced
RHAT = 1.05  # a peer that has not converged is no yardstick


def posteriors(clone: Path) -> list[str]:
    """One name for each program. A name is the data's and the program's, joined by a hyphen."""
    names = sorted(path.stem for path in (clone / "posterior_database/posteriors").glob("*.json"))
    return list({name.partition("-")[2]: name for name in names}.values())


def problem(clone: Path, name: str) -> tuple[str, dict, list[str]]:
    """The program, its data, and the names of its parameters."""
    database = clone / "posterior_database"
    entry = json.loads((database / f"posteriors/{name}.json").read_text())
    with zipfile.ZipFile(database / f"data/data/{entry['data_name']}.json.zip") as archive:
        data = json.loads(archive.read(archive.namelist()[0]))
    code = (database / f"models/stan/{entry['model_name']}.stan").read_text()
    uncommented = re.sub(r"//.*|/\*[\s\S]*?\*/", "", code)
    declarations = re.search(r"(?:^|\})\s*parameters\s*\{(.*?)\}", uncommented, re.S)[1]
    return code, data, re.findall(r"(\w+)\s*;", declarations)


def scored(draws: dict[str, np.ndarray], cpu: float) -> dict:
    """The least bulk or tail ESS, and the greatest R-hat."""
    import arviz as az  # only after the timing, as it loads libraries that fullcond would be charged for

    columns = []
    for values in draws.values():
        elements = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)
        columns += [x for x in elements[:: 1 + len(elements) // SCORED_ELEMENTS] if np.ptp(x) > 1e-12]
    ess = np.nanmin([[az.ess(x, method="bulk"), az.ess(x, method="tail", prob=(0.05, 0.95))] for x in columns])
    return {"ess": float(ess), "cpu": cpu, "rhat": max(float(az.rhat(x)) for x in columns)}


def speed(run: dict) -> float:
    return run["ess"] / run["cpu"]


def in_fullcond(code: str, data: dict, parameters: list[str]) -> dict:
    import fullcond as fc

    # A process pays once for the modules that are loaded on first use.
    fc.Model.from_stan("parameters { real m; } model { m ~ student_t(4, 0, 1); }", {}).sample(100, warmup=100)
    start = time.process_time()
    fit = fc.Model.from_stan(code, data).sample(1000, seed=1, cores=1)
    cpu = time.process_time() - start
    return scored({name: np.asarray(fit[name], float) for name in parameters}, cpu)


def in_nutpie(code: str, data: dict, parameters: list[str]) -> dict:
    import nutpie

    arrays = {name: np.array(value) for name, value in data.items()}
    compiled, runs = nutpie.compile_stan_model(code=code, cache=True).with_data(**arrays), []
    for metric in ("diag", "low_rank"):
        start = time.process_time()
        trace = nutpie.sample(
            compiled, chains=4, draws=1000, adaptation=metric, seed=1, cores=1, save_warmup=False, progress_bar=False
        )
        cpu = time.process_time() - start
        draws = {name: trace.posterior[name].values for name in parameters}
        runs.append(scored(draws, cpu))
        if sum(values[0, 0].size for values in draws.values()) > LOW_RANK_PARAMETERS:
            break
    return max(runs, key=speed)


SAMPLERS = {"fullcond": in_fullcond, "nutpie": in_nutpie}


def measure(sampler: str, clone: Path, name: str, seconds: float) -> dict:
    """In a new process, so that no program gains from another, and a failure costs one program alone."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(SAMPLERS[sampler], problem(clone, name)).get(seconds)
        except Exception as error:
            return {"error": repr(error)[:200]}


def compare(our_file: Path, peer_file: Path) -> None:
    """A program that nutpie converges on and fullcond does not finish counts as a ratio of 0."""
    ours, theirs = (
        {run["name"]: run for run in map(json.loads, file.read_text().splitlines())} for file in (our_file, peer_file)
    )
    ratios = {
        name: 0.0 if "error" in ours[name] else speed(ours[name]) / speed(run)
        for name, run in theirs.items()
        if name in ours and "error" not in run and run["rhat"] < RHAT
    }
    print("| posterior | fullcond, CPU s | nutpie, CPU s | ratio of ESS per second |\n| --- | ---: | ---: | ---: |")
    for name in sorted(ratios, key=ratios.__getitem__):
        print(f"| {name} | {ours[name].get('cpu', np.nan):.3f} | {theirs[name]['cpu']:.3f} | {ratios[name]:.1f}x |")
    print(f"\nOn {len(ratios)} programs: median {median(ratios.values()):.1f}x, least {min(ratios.values()):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=[*SAMPLERS, "compare"])
    parser.add_argument("path", type=Path)
    parser.add_argument("rest", nargs="*")
    parser.add_argument("--seconds", type=float, default=300, help="the time allowed for one program")
    arguments = parser.parse_args()
    if arguments.verb == "compare":
        compare(arguments.path, *map(Path, arguments.rest))
        return
    for name in arguments.rest or posteriors(arguments.path):
        print(json.dumps({"name": name} | measure(arguments.verb, arguments.path, name, arguments.seconds)), flush=True)


if __name__ == "__main__":
    main()
