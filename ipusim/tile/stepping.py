"""A run in exact lockstep, which can stop anywhere: for the debugger and for traces."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Literal

from ipusim.errors import UsageError
from ipusim.isa.encoding import destinations
from ipusim.tile.contexts import Context
from ipusim.tile.engines.engine import Halt
from ipusim.tile.events import Access, Issue, Launch, RegisterWrite
from ipusim.tile.reports import Site, TileFault
from ipusim.tile.run import NEVER, Parts, Run
from ipusim.tile.state import POPULATED, STORED_CSRS, SUPERVISOR, Trigger

Stop = Literal["finished", "cycle", "breakpoint", "watch", "finding"]
_STOPS: dict[Halt, Stop] = {
    Halt.FINISHED: "finished",
    Halt.LIMIT: "cycle",
    Halt.BREAKPOINT: "breakpoint",
    Halt.WATCH: "watch",
}
_FORESEEN_CYCLES = 50_000_000


class SteppedRun(Run):
    """However a cycle is reached, the state there is the same, races or not."""

    def __init__(self, parts: Parts, launch: Launch, max_cycles: int) -> None:
        super().__init__(parts, launch, max_cycles)
        self._tile.lockstep = True
        self._go(0)

    @property
    def next_context(self) -> int | None:
        return None if self.finished else int(self._tile.current)

    @property
    def cycle(self) -> int:
        """The cycle of the next issue, or at the end, the length of the run."""
        return self._end() if self.finished else self._frontier()

    def foresee_races(self) -> None:
        """Look ahead, so that the use of a value that is overwritten later is a finding at once."""
        start = self.snapshot()
        with self._unannounced(), contextlib.suppress(TileFault):
            self._go(_FORESEEN_CYCLES)
        self._foresight.learn()
        self.restore(start)

    def advance(
        self,
        until: int | None = None,
        breakpoints: Iterable[int] = (),
        watch: range | None = None,
    ) -> Stop:
        """Run until a cycle, a breakpoint, a store into `watch` or a new finding.

        It stops before the issue at a breakpoint, except for its very first issue. It stops after
        the issue that stores or makes the finding.
        """
        if self.finished:
            return "finished"
        state, tile = self._state, self._tile
        triggers = state.triggers
        triggers[:] = Trigger.FINDING if self._parts.checks else 0
        addresses = frozenset(breakpoints)
        for address in addresses:
            if address >= state.arch.base:
                triggers[state.code_index(address)] |= Trigger.BREAKPOINT.value
        tile.watch_start, tile.watch_end = (watch.start, watch.stop) if watch else (0, 0)
        try:
            return self._advance_to_stop(NEVER if until is None else max(until, 0), addresses)
        finally:
            triggers[:] = tile.watch_end = 0

    def _advance_to_stop(self, until: int, breakpoints: frozenset[int]) -> Stop:
        tile, known = self._tile, len(self._findings.by_line)
        tile.resumed = self.cycle
        while True:
            halt = self._go(until)
            context = self._parts.contexts[tile.current]
            if halt == Halt.BREAKPOINT and context.pc not in breakpoints:
                tile.resumed = self.cycle  # addresses outside the program share one trigger
                continue
            if halt == Halt.FINDING:
                # Each address stops the engine once, or a loop that has a finding would crawl.
                self._state.triggers[tile.triggered] &= Trigger.BREAKPOINT.value
            is_new = len(self._findings.by_line) > known
            if halt in (Halt.WATCH, Halt.FINDING):
                self._go(0)
            if halt != Halt.FINDING:
                return _STOPS[halt]
            if is_new or self.finished:
                return "finding" if is_new else "finished"

    def step(self) -> Issue:
        """Make the next issue."""
        if self.finished:
            raise UsageError("the run has finished")
        parts, cycle = self._parts, self.cycle
        context = parts.contexts[self._tile.current]
        state, pc, instructions = context.state, context.pc, context.group.instructions
        before = bytes(state.accumulators), bytes(state.csrs)
        with self._holding_announcements():
            self._go(cycle + 1)
            end = (
                self._tile.supervisor_done if context.number == SUPERVISOR else state.progress.clock
            )
            written = sorted(register for i in instructions for register in destinations(i))
            names = [f"{file}{number}" for file, number in written if number < POPULATED[file]]
            registers = [RegisterWrite(name, *context.register(name)) for name in names]
            if before != (bytes(state.accumulators), bytes(state.csrs)):
                registers += _other_changes(context, *before)
            issue = Issue(
                cycle,
                context.number,
                pc,
                instructions,
                Site.at(parts.program, context.number, pc).location,
                end - cycle,
                tuple(registers),
                tuple(self._accesses(context, cycle)),
            )
            for event in (issue, *issue.accesses):
                parts.subscribers.send(event)
        return issue

    def _first_pass(self) -> None:
        while not self.finished:
            self.step()

    @contextlib.contextmanager
    def _holding_announcements(self) -> Iterator[None]:
        """So that a launch, an exit or a sync is announced after the issue that makes it."""
        send, held = self._send, list[object]()
        self._send = held.append
        try:
            yield
        finally:
            self._send = send
        for event in held:
            send(event)

    def _accesses(self, context: Context, cycle: int) -> Iterator[Access]:
        for access in context.state.accesses[: context.state.access_count]:
            address, size = access.address, access.size
            data = self._parts.memory.span("data", address, size).tobytes()
            yield Access(cycle, context.number, address, size, bool(access.is_store), data)


def _other_changes(context: Context, accumulators: bytes, csrs: bytes) -> Iterator[RegisterWrite]:
    state = context.state
    old = context.accumulators(type(state.accumulators).from_buffer_copy(accumulators))
    for number, (was, now) in enumerate(zip(old, context.accumulators(), strict=True)):
        if was != now:
            yield RegisterWrite(f"AACC[{number}]", *now)
    old_csrs = type(state.csrs).from_buffer_copy(csrs)
    for name, old_cell, cell in zip(STORED_CSRS, old_csrs, state.csrs, strict=True):
        if (old_cell.value, old_cell.undefined) != (cell.value, cell.undefined):
            yield RegisterWrite(name, cell.value, cell.undefined)
