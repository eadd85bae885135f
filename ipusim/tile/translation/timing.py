"""When instructions issue. docs/timing.md gives the model and the evidence for it.

Worker n owns the cycles that leave n when divided by six, and nothing else affects its timing.
The supervisor issues in the slots of workers that are not running, once its operands are ready.
"""

import functools
from collections.abc import Iterable

from ipusim.ir.code import Place
from ipusim.ir.types import U64
from ipusim.ir.values import Value, constant, maximum, minimum, select, unlikely
from ipusim.isa.arch import WORKERS
from ipusim.isa.forms import Form

SLOT = WORKERS  # cycles between two issues of a worker
MISALIGNED_BUNDLE_SLOTS = 1  # added to a branch that lands on a bundle at 4 modulo 8

# Assumption: all of the supervisor's timing, in cycles.
RESULT_LATENCY = 6  # from writing a register to an issue that reads it
REFETCH = 6  # what a taken branch or a system instruction takes
LAUNCH_LATENCY = 6  # from `run` or `runall` to the earliest that a worker can issue


def in_slot(worker: Value | int, earliest: Value) -> Value:
    """The first cycle from `earliest` on that belongs to a worker."""
    return earliest + (worker + (SLOT - earliest % SLOT)) % SLOT


def first_issue(worker: Value, launched: Value) -> Value:
    return in_slot(worker.to(U64), launched + LAUNCH_LATENCY)


def supervisor_issue(tile: Place, clock: Value, form: Form, sources: Iterable[Value]) -> Value:
    """The cycle of the supervisor's next issue.

    A running worker is taken to free its slot at its next issue, so a result that depends on one
    is only a lower bound. Such a result is never before the horizon, and is asked for again.
    """
    free = [tile.contexts[worker].progress.clock.get() for worker in range(WORKERS)]
    all_free = functools.reduce(maximum, free)
    ready = functools.reduce(maximum, (tile.ready[source].get() for source in sources), clock)
    if form.mnemonic == "sync":
        return maximum(ready, all_free)
    slots = (in_slot(worker, maximum(ready, free[worker])) for worker in range(WORKERS))
    return select(unlikely(ready <= all_free), functools.reduce(minimum, slots), ready)


def supervisor_duration(form: Form, taken: Value) -> Value:
    """The cycles from an issue of the supervisor to the earliest that the next can be."""
    if form.category == "system":
        return constant(U64, REFETCH)
    return select(taken, constant(U64, REFETCH), 1)
