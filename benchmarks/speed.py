"""Effective samples per CPU second, beside the peers'."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Collection, Iterable
from dataclasses import replace

from benchmarks import ours, peers
from benchmarks.cases import FASTEST, Case
from benchmarks.command import Table, chosen, figure, isolated, overall, parse_cases, parser
from benchmarks.job import Job
from benchmarks.metric import Score, distance

_RHAT, _DIVERGED, _STANDARD_ERRORS = 1.05, 0.001, 5
_NOTE = (
    "The least bulk or tail ESS per CPU second. The best peer is bold. r: R-hat above 1.05, so it means little. "
    "d: over 0.1% of draws diverged. m, s: a posterior mean, or sd, is over five standard errors from that of the "
    "peer with the most effective draws."
)


def comparing(description: str | None, default_peers: str = ",".join(peers.PEERS)) -> argparse.ArgumentParser:
    asking = parser(description)
    asking.add_argument("--plan", choices=["auto", "nuts", "textbook"], default="auto")
    asking.add_argument(
        "--peers",
        type=lambda text: chosen(asking, text.split(","), peers.PEERS),
        default=default_peers,
        help="(default: %(default)s)",
    )
    asking.add_argument("--fresh", action="store_true", help="measure the peers again, even if they are in the cache")
    return asking


def compare(
    contests: Iterable[tuple[Job, dict[str, Job]]], arguments: argparse.Namespace, cases: Collection[Case] = ()
) -> int:
    """Each contest is fullcond's job, and the jobs of the peers that can run it."""
    yardsticks = {"the best": arguments.peers} | ({"jags-glm": ["jags-glm"]} if "jags-glm" in arguments.peers else {})
    table = Table("case", "fullcond", *arguments.peers, *(f"over {name}" for name in yardsticks))
    ratios, reused, doubts = {name: {} for name in yardsticks}, 0, []
    for job, rivals in contests:
        found = table.attempt(job.name, isolated, arguments.seconds, ours.speed, job, arguments.plan)
        theirs = {}
        for peer, task in rivals.items():
            earlier = None if arguments.fresh else peers.cached(peer, task)
            reused += earlier is not None
            if result := earlier or table.attempt(f"{job.name} in {peer}", peers.measure, peer, task):
                theirs[peer] = result
        for name, among in yardsticks.items():
            if found and (speeds := [theirs[peer].speed for peer in among if peer in theirs]):
                ratios[name][job.name] = found.speed / max(speeds)
        if found and (marks := _marks(found, theirs.values())):
            doubts.append(job.name + marks)
        cells = [_cell(result, theirs.values()) for result in (found, *map(theirs.get, arguments.peers))]
        table.row(job.name, *cells, *(figure(each.get(job.name), "x") for each in ratios.values()))
    summary = [f"plan={arguments.plan} beside {', '.join(arguments.peers)}"]
    summary += [f"over {name}: {overall(each)}" for name, each in ratios.items()]
    summary += [f"peers' figures from the cache: {reused}"] if reused else []
    summary += [f"in doubt: {', '.join(doubts)}"] if doubts else []
    return table.close(_NOTE, "; ".join(summary), cases)


def _marks(found: Score, theirs: Collection[Score]) -> str:
    marks = {"r": found.rhat > _RHAT, "d": found.diverged > _DIVERGED}
    if surest := max((peer for peer in theirs if peer.rhat <= _RHAT), key=lambda peer: peer.ess, default=None):
        marks["m"] = distance(found.means, surest.means) > _STANDARD_ERRORS
        marks["s"] = distance(found.sds, surest.sds) > _STANDARD_ERRORS
    return "".join(f" {mark}" for mark, earned in marks.items() if earned)


def _cell(found: Score | None, theirs: Collection[Score]) -> str:
    if found is None:
        return "-"
    is_best = found is max(theirs, key=lambda peer: peer.speed, default=None)
    return (f"**{figure(found.speed)}**" if is_best else figure(found.speed)) + _marks(found, theirs)


def main() -> int:
    asking = comparing(__doc__)
    asking.add_argument("--fastest", action="store_true", help="run only the peer that is fastest on each case")
    arguments, cases = parse_cases(asking)
    arguments.peers = [peer for peer in arguments.peers if any(case.runs_in(peer) for case in cases)]

    def contest(case: Case) -> tuple[Job, dict[str, Job]]:
        job = replace(case.job(), seed=arguments.seed)
        rivals = [FASTEST.get(case.name, "nutpie")] if arguments.fastest else filter(case.runs_in, arguments.peers)
        return job, {peer: replace(job, **case.for_peer.get(peer, {})) for peer in rivals}

    return compare(map(contest, cases), arguments, cases)


if __name__ == "__main__":
    sys.exit(main())
