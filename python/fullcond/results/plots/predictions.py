"""The predictive check: the data beside data that the model replicates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fullcond.dataflow.tables import Floats
from fullcond.engine.draws import Draws
from fullcond.errors import FullcondError
from fullcond.graph.graph import Graph
from fullcond.graph.relations import Variable
from fullcond.results.finding import named
from fullcond.results.parts import BLOCK
from fullcond.results.plots.canvas import (
    BLACK,
    BLUE,
    SKY,
    Canvas,
    curve,
    finite,
    frequencies,
    is_discrete,
    plain,
    window,
    without_y_axis,
)
from fullcond.results.prediction import Forecast, responses

_CURVES, _DRAWS = 50, 1000


def response(graph: Graph, name: str | None) -> Variable:
    options = {variable.name: variable for variable in responses(graph)}
    if name is not None and not (isinstance(name, str) and name in options):
        raise FullcondError(f"`{name}` is not an observed node. This model observes {named(list(options))}.")
    return options[name] if name else max(options.values(), key=lambda variable: variable.size)


def predictive(
    canvas: Canvas, model: Any, draws: Draws, variable: Variable, statistic: Callable[[Floats], Any] | None, seed: int
) -> Axes:
    seen = np.flatnonzero(~np.isnan(variable.values) & (variable.owner >= 0))
    observed, panel = variable.values[seen], canvas.single()
    few = draws.at_most(max(_CURVES, min(_DRAWS, BLOCK // len(seen))))
    replicates = few.evaluate(Forecast.of(model, None).elements(variable, seen), seed).reshape(-1, len(seen))
    panel.set_xlabel(plain(variable.name))
    if statistic is not None:
        if np.ndim(statistic(observed)):
            raise FullcondError("`statistic` must give one number for all the observations, as `np.max` does.")
        values, own = np.array([float(statistic(row)) for row in replicates]), float(statistic(observed))
        panel.hist(finite(values), 30, range=window(values), color=SKY, label="replicated")
        panel.axvline(own, color=BLACK, linewidth=2, label="observed")
        panel.set_xlabel(plain(f"{getattr(statistic, '__name__', 'T').replace('<lambda>', 'T')}({variable.name})"))
        panel.set_title(f"P(replicated >= observed) = {np.mean(values >= own):.2f}", fontsize=10)
        without_y_axis(panel)
    elif is_discrete(observed) and (finite(replicates) % 1 == 0).all():
        reach = np.clip(
            np.quantile(replicates, [0.005, 0.995], method="nearest"), observed.min() - 30, observed.max() + 30
        )
        points = np.arange(np.fmin(observed.min(), reach[0]), np.fmax(observed.max(), reach[1]) + 1)
        counts = np.array([frequencies(row, points) for row in replicates]) * len(seen)
        panel.bar(points, frequencies(observed, points) * len(seen), color="#c8c8c8", label="observed")
        panel.vlines(points, *np.quantile(counts, [0.025, 0.975], axis=0), color=BLUE, label="95% of replicates")
        panel.plot(points, counts.mean(axis=0), "o", color=BLUE, markersize=4, label="their mean")
        panel.locator_params(integer=True, min_n_ticks=1)
        panel.set_ylabel("count")
    else:
        (low, high), rest = window(observed), window(replicates)
        ends = min(low, max(rest[0], 2 * low - high)), max(high, min(rest[1], 2 * high - low))
        for row in replicates[:: max(1, len(replicates) // _CURVES)]:
            panel.plot(*curve(row, ends, observed), color=SKY, linewidth=0.7, alpha=0.6, label="replicated")
        panel.plot(*curve(observed, ends), color=BLACK, linewidth=2, label="observed")
        without_y_axis(panel)
    canvas.legend([panel])
    return panel
