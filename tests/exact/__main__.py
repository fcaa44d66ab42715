"""How often is a fit wrong without saying so?    cd tests && python -m exact SEED COUNT [--jags]"""

import argparse
import warnings
from collections import Counter

from . import samplers
from .families import FAMILIES, numbered
from .judge import FALSE_ALARM, FLAGGED, NO_REFERENCE, REFUSED, RIGHT, SILENT, Judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the number of the first model")
    parser.add_argument("--family", choices=FAMILIES, nargs="+", default=FAMILIES, help="pass over the others")
    parser.add_argument("--jags", action="store_true", help="judge JAGS too")
    parser.add_argument("--show", action="store_true", help="print each model and its data")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    tallies = {sampler: Counter() for sampler in [samplers.fullcond, *[samplers.jags] * options.jags]}
    for number in range(options.first, options.first + options.count):
        family, case = numbered(options.seed, number)
        if family not in options.family:
            continue
        if options.show:
            print(case.code, {name: array.tolist() for name, array in case.arrays.items()})
        judge = Judge(case)
        for sampler, tally in tallies.items():
            verdict, grounds = judge.verdict(sampler)
            tally[verdict] += 1
            print(f"{number} {family}, {sampler.__name__}: {verdict}. {grounds}", flush=True)

    print("\n| Verdict |", *(f"{sampler.__name__} |" for sampler in tallies))
    print("| --- |", *("---: |" for _ in tallies))
    for verdict in (RIGHT, FALSE_ALARM, FLAGGED, REFUSED, SILENT, NO_REFERENCE):
        print(f"| {verdict.capitalize()} |", *(f"{tally[verdict]} |" for tally in tallies.values()))
    return int(tallies[samplers.fullcond][SILENT] > 0)


raise SystemExit(main())
