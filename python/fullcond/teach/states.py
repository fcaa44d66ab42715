"""States: where a sampler starts, and how a student's own function sees one, as a mapping from names to values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fullcond.arguments import seed_from
from fullcond.data import read_data
from fullcond.errors import FullcondError, did_you_mean
from fullcond.graph.graph import Graph
from fullcond.graph.index_names import for_user
from fullcond.graph.state import Layout
from fullcond.indexing import Floats
from fullcond.run import numpy_engine
from fullcond.run.initial_values import Starter


class StateView(Mapping[str, Any]):
    """A read-only mapping that computes each value when it is first read, and records it in `read`."""

    def __init__(self, layout: Layout, state: Floats, whole: set[str]) -> None:
        self._graph, self._lowering, self._whole = layout.graph, layout.lowering(state), whole
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.read:
            if (variable := self._graph.variables.get(name)) is not None:
                values = self._lowering.elements(variable, np.arange(variable.size)).offset.reshape(variable.shape)
            else:
                values = self._graph.data.arrays[name]
            self.read[name] = for_user(values, name in self._whole)
        return self.read[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._graph.variables, **self._graph.data.arrays})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def require_arguments(what: str, function: Callable[..., Any], *names: str) -> None:
    """Raise an error unless a student's function can be called with these arguments."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise FullcondError(f"{what} is called with ({', '.join(names)}), so it must take those arguments.") from None
    except ValueError:  # some built-in functions do not say what they take
        pass


def called(what: str, function: Callable[..., Any], state: Mapping[str, Any], *arguments: object) -> Any:
    """Call a student's function. Its errors are reported as theirs, with a hint for a misspelt name."""
    try:
        return function(*arguments)
    except Exception as error:
        is_name = isinstance(error, KeyError) and error.args and isinstance(error.args[0], str)
        hint = did_you_mean(error.args[0], state) if is_name else ""
        raise FullcondError(f"{what} raised {type(error).__name__}: {str(error).rstrip('.')}.{hint}") from error


def generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(seed_from(seed))


def starting_state(graph: Graph, inits: Any, rng: np.random.Generator) -> Floats:
    """A possible state that has the given initial values."""
    given = Layout(graph).pack(read_data(inits).arrays)
    return np.asarray(Starter(graph, numpy_engine.Machine).states(given[None], int(rng.integers(2**63)))[0])


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 < value < np.inf:
        raise FullcondError(f"`{name}` must be a positive number, not {value!r}.")
    return float(value)
