"""What the search for missed regions costs: the share of fullcond's speed that is kept with it."""

from __future__ import annotations

import sys
from dataclasses import replace
from unittest.mock import patch

from benchmarks import ours
from benchmarks.command import Table, figure, isolated, overall, parse_cases, parser
from benchmarks.job import Job
from fullcond.search.searcher import Searcher


def share_kept(job: Job) -> float:
    with_search = ours.speed(job, "auto").speed
    with patch.object(Searcher, "misses", return_value=[]):
        return with_search / ours.speed(job, "auto").speed


def main() -> int:
    arguments, cases = parse_cases(parser(__doc__))
    table, shares = Table("case", "share kept"), {}
    for case in cases:
        job = replace(case.job(), seed=arguments.seed)
        if share := table.attempt(job.name, isolated, arguments.seconds, share_kept, job):
            shares[job.name] = share
        table.row(job.name, figure(share))
    return table.close("Effective samples per CPU second with the search, over those without.", overall(shares), cases)


if __name__ == "__main__":
    sys.exit(main())
