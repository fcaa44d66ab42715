"""Sharing jobs out: to this process's threads, or to an executor whose workers may fail."""

from __future__ import annotations

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

from fullcond.errors import FullcondError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(function: Callable[[_Item], _Result], items: Sequence[_Item], cores: int) -> Iterator[_Result]:
    """`map`, only a few items ahead of its reader, so that memory stays bounded and Ctrl-C waits for no more."""
    if min(cores, len(items)) <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores) as threads:
        ahead = deque(threads.submit(function, item) for item in items[:cores])
        for item in items[cores:]:
            ahead.append(threads.submit(function, item))
            yield ahead.popleft().result()
        yield from (job.result() for job in ahead)


class Workers:
    """Runs jobs on a user's executor. A job depends on its arguments alone, so one that is lost is done again here."""

    def __init__(self, executor: Executor | None) -> None:
        if executor is not None and not callable(getattr(executor, "submit", None)):
            raise FullcondError(
                f"`executor` must be a concurrent.futures.Executor, such as a ProcessPoolExecutor, not {executor!r}."
            )
        self.executor = executor  # None once it has failed

    def map(self, function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]) -> list[_Result]:
        return list(self.results(function, jobs))

    def results(self, function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[_Result]:
        """Each job's result in turn, as soon as it is ready."""
        futures = [self._submitted(function, arguments) for arguments in jobs]
        try:
            for future, arguments in zip(futures, jobs, strict=True):
                yield self._result(future, function, arguments)
        except BaseException:
            for future in filter(None, futures):  # or they would keep the workers busy long after Ctrl-C
                future.cancel()
            raise

    def _submitted(self, function: Callable[..., _Result], arguments: tuple[Any, ...]) -> Future[_Result] | None:
        try:
            return self.executor.submit(function, *arguments) if self.executor is not None else None
        except Exception as error:
            self._give_up(error)
            return None

    def _result(
        self, future: Future[_Result] | None, function: Callable[..., _Result], arguments: tuple[Any, ...]
    ) -> _Result:
        if future is None:
            return function(*arguments)
        try:
            return future.result()
        except Exception as error:  # each executor has its own ways to say that a worker died
            failure = error
        result = function(*arguments)  # if the job itself is at fault, this raises its error
        self._give_up(failure)
        return result

    def _give_up(self, error: Exception) -> None:
        if self.executor is not None:
            self.executor = None
            warnings.warn(
                f"The executor failed, so the work goes on in this process, with the same result. It said: {error!r}",
                RuntimeWarning,
                stacklevel=2,
            )
