"""JAGS, through rjags."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.job import HERE, Job
from benchmarks.machine import call
from benchmarks.metric import Score, scalars, score

_WARM_UP = """
suppressMessages(library(rjags))
job <- jsonlite::fromJSON("job.json")
if (job$glm) load.module("glm", quiet = TRUE)
read <- function(path) if (endsWith(path, ".json")) jsonlite::fromJSON(path) else read.jagsdata(path)
given <- if (!is.null(job$inits)) read(job$inits)
inits <- lapply(seq_len(job$chains), function(k)
  modifyList(as.list(given), list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1000 * job$seed + k)))
model <- jags.model(job$model, read(job$data), inits, n.chains = job$chains, n.adapt = 0, quiet = TRUE)
cpu <- function() sum(proc.time()[1:2])
answer <- function(...) jsonlite::write_json(list(...), "out.json", auto_unbox = TRUE, digits = NA)
start <- cpu()
adapt(model, job$warmup, end.adaptation = TRUE, progress.bar = "none")
# adapt() does not iterate when no sampler adapts.
if (model$iter() < job$warmup) update(model, job$warmup - model$iter(), progress.bar = "none")
"""
_SAMPLE = """
out <- jags.samples(model, job$watch, job$draws, progress.bar = "none")
seconds <- cpu() - start
for (node in names(out)) writeBin(as.vector(out[[node]]), paste0(node, ".bin"))
answer(seconds = seconds, shapes = lapply(out, function(x) unname(dim(x))))
"""
_SWEEP = """
for (sweeps in 4^(1:15)) {
  start <- cpu()
  update(model, sweeps, progress.bar = "none")
  if ((seconds <- cpu() - start) > job$least_seconds) break
}
answer(seconds = seconds / sweeps)
"""
# What a user of rjags would write. Its seeds are those above, so that it makes the same draws as `sample`.
_USERS_SCRIPT = """
library(rjags)
inits <- function(chain) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1000 * {job.seed} + chain)
model <- jags.model({model}, list({data}), inits, n.chains = {job.chains}, n.adapt = {job.warmup}, quiet = TRUE)
summary(coda.samples(model, {watch}, {job.draws}, progress.bar = "none"))
"""


def model(job: Job) -> Path:
    rewritten = HERE / "peers/jags" / job.model.name
    return rewritten if rewritten.exists() else job.model


def _run(script: str, job: Job, work: Path, **options: object) -> dict[str, Any]:
    (work / "job.json").write_text(json.dumps(asdict(job) | {"model": model(job)} | options, default=str))
    (work / "driver.R").write_text(_WARM_UP + script)
    call("Rscript", "driver.R", cwd=work)
    return json.loads((work / "out.json").read_text())


def sample(job: Job, glm: bool = False) -> Score:
    with TemporaryDirectory() as work:
        out, draws = _run(_SAMPLE, job, Path(work), glm=glm), {}
        if missing := set(job.watch) - set(out["shapes"]):
            raise RuntimeError(f"JAGS could not monitor {', '.join(sorted(missing))}")
        for node, shape in out["shapes"].items():  # R's layout: (..., draw, chain), column-major
            values = np.moveaxis(np.fromfile(Path(work, f"{node}.bin")).reshape(shape, order="F"), (-1, -2), (0, 1))
            draws |= scalars(node, values.reshape(values.shape[:2]) if values[0, 0].size == 1 else values)
    return score(draws, out["seconds"])


def sample_with_glm(job: Job) -> Score:
    return sample(job, glm=True)


def sweep_seconds(job: Job, least_seconds: float) -> float:
    """After warm-up, without the glm module, and with nothing monitored."""
    with TemporaryDirectory() as work:
        return _run(_SWEEP, job, Path(work), glm=False, least_seconds=least_seconds)["seconds"]


def users_script(job: Job) -> str:
    """For a job whose data are vectors."""

    def vector(values: Any) -> str:
        return f"c({json.dumps(values)[1:-1]})"

    data = ", ".join(f"{name} = {vector(values)}" for name, values in json.loads(job.data.read_text()).items())
    return _USERS_SCRIPT.format(job=job, model=json.dumps(str(model(job))), data=data, watch=vector(job.watch))
