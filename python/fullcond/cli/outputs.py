"""What the commands that have a fit can print and write."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from fullcond.arguments import one_of, probability
from fullcond.errors import FullcondError
from fullcond.graph.names import formula_of
from fullcond.model import Model
from fullcond.results.fit import Fit
from fullcond.results.io.files import replacing, writable
from fullcond.results.labels import with_labels_numbered
from fullcond.results.tables import MOST_ROWS, fit_text

_PLOTS_OF_CHAINS = ("trace", "rank", "autocorrelation", "gelman-rubin", "pairs")
_PLOTS_OF_POSTERIORS = ("density", "areas", "intervals", "box", "prior-posterior")
_MOST_NAMES = {"predictive": 1, "regression": 2, "shrinkage": 2}  # the other plots take any number of nodes
_PLOTS = (*_PLOTS_OF_CHAINS, *_PLOTS_OF_POSTERIORS, *_MOST_NAMES)
_PICTURES = (".png", ".svg", ".pdf")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to print").add_argument
    add("--show", nargs="+", action="extend", metavar="NODE", help="these nodes, elements or expressions only")
    add("--all", action="store_true", help="leave no row out of a long table")
    add("--prob", type=float, default=0.95, help="the probability of the intervals (default: 0.95)")
    add("--hdi", action="store_true", help="highest-density intervals, in place of equal-tailed ones")
    add("--r2jags", action="store_true", help="the table as R2jags prints it")
    add("--winbugs-dic", action="store_true", help="DIC by WinBUGS's rule too")
    add("--waic", action="store_true", help="the widely applicable information criterion")
    add("--loo", action="store_true", help="leave-one-out cross-validation (needs ArviZ)")
    add("--pooling", action="store_true", help="the pooling factor of each batch of group effects")

    add = parser.add_argument_group("what to write").add_argument
    add("--save", type=Path, metavar="FILE", help="the whole fit, for `fullcond show` and `compare`")
    add("--save-all-data", action="store_true", help="put in it the data that the model does not read, too")
    add("--report", type=Path, metavar="FILE", help="one HTML page with the model, table, plots and derivations")
    add("--summary", type=Path, metavar="FILE", help="the table, as CSV")
    add("--csv", type=Path, metavar="FILE", help="the draws, as CSV")
    add("--coda", type=Path, metavar="STEM", help="the draws, as STEMindex.txt, STEMchain1.txt, ... for R's coda")
    add("--predict", type=Path, metavar="FILE", help="the mean, sd and interval of each prediction, as CSV")
    add("--new-data", type=Path, nargs="+", metavar="DATA", help="what --predict is for (default: the fit's own data)")
    add("--predict-from", choices=["posterior", "prior"], default="posterior", help="(default: posterior)")
    about = f"a PNG, SVG or PDF of: {', '.join(_PLOTS)}"
    add("--plot", nargs="+", action="append", default=[], metavar=("KIND FILE", "NODE"), help=about)


def check_outputs(arguments: argparse.Namespace, model: Model, inputs: Iterable[Path]) -> None:
    """Check the output options before sampling, so that a mistake in them does not waste a long run."""
    probability("--prob", arguments.prob)
    if arguments.new_data and not arguments.predict:
        raise FullcondError("--new-data needs --predict FILE, to say where the predictions go.")
    if arguments.save_all_data and not arguments.save:
        raise FullcondError("--save-all-data needs --save FILE, to say where the fit goes.")
    names = list(arguments.show or ())
    paths = [arguments.save, arguments.report, arguments.summary, arguments.csv, arguments.predict]
    for kind, *rest in arguments.plot:
        one_of("--plot", kind, _PLOTS)
        file, *nodes = rest or [""]
        if Path(file).suffix.lower() not in _PICTURES or len(nodes) > _MOST_NAMES.get(kind, len(nodes)):
            raise FullcondError(
                f"Write `--plot {kind} FILE`, where FILE ends in {', '.join(_PICTURES)}, and then the nodes, if any."
            )
        names += nodes
        paths.append(Path(file))
    for name in names:
        if name != "deviance":
            formula_of(model.spec.graph, with_labels_numbered(model.spec.graph, name))
    if stem := arguments.coda:
        paths.append(stem / "CODAindex.txt" if stem.is_dir() else Path(f"{stem}index.txt"))
    refuse_to_overwrite(filter(None, paths), [*inputs, *(arguments.new_data or ())])


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    def identity(path: Path) -> object:  # on macOS, Model.bug and model.bug are one file
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()

    taken = {identity(path): "is also an input" for path in inputs}
    for path in outputs:
        if (target := identity(writable(path))) in taken:
            raise FullcondError(f"`{path}` {taken[target]}, and would be overwritten. Choose another name.")
        taken[target] = "is named for two outputs"


def present(fit: Fit[Model], arguments: argparse.Namespace) -> int:
    """Print and write all that was asked for, and return the exit status.

    The draws are written first, and an output that fails does not stop the others.
    """
    outputs: list[tuple[object, Callable[[], None]]] = [
        (arguments.save, lambda: fit.save(arguments.save, all_data=arguments.save_all_data)),
        (arguments.csv, lambda: fit.to_csv(arguments.csv, arguments.show)),
        (arguments.coda, lambda: fit.to_coda(arguments.coda, arguments.show)),
        (True, lambda: _print(fit, arguments)),
        (arguments.summary, lambda: _write_summary(fit, arguments)),
        (arguments.predict, lambda: _write_predictions(fit, arguments)),
        *((True, partial(_plot, fit, kind, Path(path), nodes)) for kind, path, *nodes in arguments.plot),
        (arguments.report, lambda: fit.report(arguments.report)),
    ]
    failures: list[Exception] = []
    for write in (write for is_wanted, write in outputs if is_wanted):
        try:
            write()
        except (FullcondError, OSError) as error:
            failures.append(error)
    if failures:
        raise failures[0] if len(failures) == 1 else FullcondError("\n".join(map(str, failures)))
    return 0 if fit.converged and not fit.posterior.settings.interrupted else 1


def _write_summary(fit: Fit[Model], arguments: argparse.Namespace) -> None:
    from fullcond.results.io.exports import write_csv

    names = arguments.show
    table = fit.summary(names, prob=arguments.prob, hdi=arguments.hdi, labels=any(fit.labels(names)))
    write_csv(table, arguments.summary)


def _write_predictions(fit: Fit[Model], arguments: argparse.Namespace) -> None:
    from fullcond.results.io.exports import write_csv

    is_prior = arguments.predict_from == "prior"
    table = fit.predict_summary(arguments.new_data, prior=is_prior, prob=arguments.prob, hdi=arguments.hdi)
    write_csv(table, arguments.predict)


def _print(fit: Fit[Model], arguments: argparse.Namespace) -> None:
    if arguments.r2jags:
        sections = [fit.table(arguments.show, style="r2jags"), *(f"! {finding}" for finding in fit.warnings)]
    else:
        most_rows = float("inf") if arguments.all else MOST_ROWS
        sections = [fit_text(fit.posterior, arguments.show, most_rows, arguments.prob, arguments.hdi)]
    print(*sections, sep="\n\n", flush=True)
    if arguments.winbugs_dic:
        print(f"\n{fit.dic('winbugs')}")
    if arguments.waic:
        print(f"\n{fit.waic()}")
    if arguments.loo:
        print(f"\n{fit.loo()}")
    if arguments.pooling:
        print(f"\nPooling factors, from 0 for none to 1 for complete:\n{fit.pooling().round(2).to_string()}")


def _plot(fit: Fit[Model], kind: str, path: Path, nodes: list[str]) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    from fullcond.results.plots import Plots

    draw = getattr(Plots(fit.posterior, Figure), kind.replace("-", "_"))
    axes = draw(*nodes) if kind in _MOST_NAMES else draw(nodes or None)
    with replacing(path) as stream:
        np.ravel(axes)[0].figure.savefig(stream, format=path.suffix[1:].lower(), dpi=150)
