"""Effective samples per CPU second on the classic BUGS examples, beside JAGS's."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from benchmarks.command import chosen
from benchmarks.job import HERE, Job
from benchmarks.speed import compare, comparing


def examples(folder: Path, seed: int) -> dict[str, Job]:
    jobs = {}
    for line in (HERE / "classic.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, path, data, inits, *watch = line.split()
            model, needs_inits = folder / path, inits.startswith("!")
            start = None if inits == "-" else model.parent / inits.removeprefix("!")
            jobs[name] = Job(name, model, model.parent / data, tuple(watch), start, needs_inits, seed)
    return jobs


def main() -> int:
    asking = comparing(__doc__, "jags")
    asking.add_argument("--folder", type=Path, default=os.environ.get("CLASSIC_BUGS"), help="(default: $CLASSIC_BUGS)")
    arguments = asking.parse_args()
    if not arguments.folder or not (arguments.folder / "vol1").is_dir():
        asking.error("point --folder or CLASSIC_BUGS at NIMBLE's classic-bugs folder, which holds vol1 and vol2")
    chosen(asking, arguments.peers, ["jags", "jags-glm"])
    known = examples(arguments.folder.resolve(), arguments.seed)
    jobs = [known[name] for name in chosen(asking, arguments.cases, known)]
    return compare([(job, dict.fromkeys(arguments.peers, job)) for job in jobs], arguments)


if __name__ == "__main__":
    sys.exit(main())
