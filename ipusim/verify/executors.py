"""Where work runs: in this process, in local processes, or on a Dask cluster.

Whichever it is, `map` takes its items lazily, keeps only a few in flight, and gives exactly one
result for each, in the order of the items. Work that was lost with its process is done again, so
the function must be pure; and it, its items and its results must pickle.
"""

import collections
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol, Self, TypeVar

from ipusim.errors import UsageError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Enough that no process runs dry behind one slow item, and few enough that little is wasted.
_IN_FLIGHT_A_PROCESS = 8


class Ticket(Protocol):
    def done(self) -> bool: ...


Submitted = TypeVar("Submitted", bound=Ticket)


class Executor:
    """The interface, and the executor that runs everything here."""

    def map(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        return map(function, items)

    def close(self) -> None:
        """Abandon whatever is in flight, without waiting for it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ParallelExecutor(Executor, ABC, Generic[Submitted]):
    """Hands items to something else, which decides where and when each one runs."""

    def map(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        in_flight = collections.deque[Submitted]()
        for item in items:
            in_flight.append(self._submit(function, item))
            window = _IN_FLIGHT_A_PROCESS * self._processes()
            while in_flight and (len(in_flight) >= window or in_flight[0].done()):
                yield self._wait(in_flight.popleft())
        while in_flight:
            yield self._wait(in_flight.popleft())

    @abstractmethod
    def _processes(self) -> int:
        """How many items can run at once, now; at least one."""

    @abstractmethod
    def _submit(self, function: Callable[[Item], Any], item: Item) -> Submitted: ...

    @abstractmethod
    def _wait(self, ticket: Submitted) -> Any: ...


def open_executor(jobs: int = 1, scheduler: str | None = None) -> Executor:
    """The executor that `--jobs` and `--scheduler` ask for. Use it in a `with` statement."""
    if jobs < 1:
        raise UsageError(f"there must be at least one job, not {jobs}")
    if scheduler is not None:
        if jobs > 1:
            raise UsageError("give --jobs or --scheduler, not both")
        try:
            from ipusim.verify.cluster import ClusterExecutor
        except ModuleNotFoundError as error:
            raise UsageError(
                f"--scheduler needs Dask, but there is no module '{error.name}': "
                'install ipusim\'s `dask` extra, or run pip install "dask[distributed]"'
            ) from None
        return ClusterExecutor(scheduler)
    if jobs > 1:
        from ipusim.verify.processes import ProcessExecutor

        return ProcessExecutor(jobs)
    return Executor()
