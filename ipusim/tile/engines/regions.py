"""Hot regions: loops translated whole, with their operands as constants, and then optimised.

A region has only the ordinary paths. At any `rare` condition, which covers every fault and every
finding, it returns before the issue has changed anything, and that issue's handler takes over.
"""

import collections
import itertools
from collections.abc import Callable, Iterator

import attrs

from ipusim.ir.code import LOCALS, Address, Function
from ipusim.ir.types import BOOL, U32
from ipusim.ir.values import FALSE, Value, constant, unlikely
from ipusim.isa.arch import BANK_SIZE
from ipusim.tile.decode import Group
from ipusim.tile.state import ContextState, Progress, TileState
from ipusim.tile.translation import timing
from ipusim.tile.translation.issue import translate
from ipusim.tile.translation.machine import FETCH_AHEAD, SPACES, Mode, Position, TileMachine

_MOST_GROUPS = 300  # room for the longest `rpt` body
_WORDS_COMPARED_AT_ONCE = 8


@attrs.frozen(order=True)
class Point:
    """An address, and the bounds of the `rpt` body that is running there, if one is."""

    pc: int
    body: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        return "at" + "_".join(f"{address:x}" for address in (self.pc, *self.body))


class Region:
    """The warm code that can be reached from a hot point.

    `warm_group` gives the group at an address, or None if it seldom runs or cannot.
    """

    def __init__(self, mode: Mode, start: Point, warm_group: Callable[[int], Group | None]) -> None:
        self._mode = mode
        self.groups: dict[Point, Group] = {}
        self.entries: set[Point] = set()
        self._returns: set[Point] = set()
        self._floor = mode.arch.base
        self._explore(start, warm_group)
        last = max(max(point.pc, *point.body, 0) for point in self.groups)
        fetched = last + FETCH_AHEAD[mode.supervisor]
        self._floor = min((fetched | BANK_SIZE - 1) + 1, mode.arch.interleaved_base)

    @property
    def key(self) -> str:
        groups = [(point, group.words) for point, group in self.groups.items()]
        return f"region {self._mode} {groups}"

    def _explore(self, start: Point, warm_group: Callable[[int], Group | None]) -> None:
        queue, reached = collections.deque([start]), set()
        while queue and len(self.groups) < _MOST_GROUPS:
            point = queue.popleft()
            if point in self.groups or (group := warm_group(point.pc)) is None:
                continue
            self.groups[point] = group
            m, next_pc = self._translate(Function(*SPACES), point)
            mnemonic = group.instructions[0].form.mnemonic
            successors = [_successor(point, m, pc) for pc in _known_targets(next_pc)]
            if mnemonic == "call":
                successors.append(Point(m.next_pc.known()))
                self._returns.add(successors[-1])
            if m.yields and not self._mode.supervisor:
                successors = []
            # Entering only at the heads of loops leaves them in a form that LLVM can optimise.
            self.entries.update(s for s in successors if s.pc <= point.pc or m.yields)
            reached.update(successors)
            queue.extend(successors)
        if start not in reached:
            self.entries.add(start)
        self.entries &= self.groups.keys()
        self._returns &= self.groups.keys()

    def _translate(self, code: Function, point: Point) -> tuple[TileMachine, Value]:
        group = self.groups[point]
        first, end = point.body or (0, 0)
        position = Position(
            constant(U32, point.pc),
            tuple(constant(U32, word) for word in group.words),
            constant(BOOL, len(group.words) == 2),
            constant(BOOL, bool(point.body)),
            constant(U32, first),
            constant(U32, end),
            code.place(LOCALS, Progress),
            way_out="leave",
            data_floor=self._floor,
        )
        return translate(code, self._mode, group.patterns, position)

    def function(self) -> Function:
        code = Function(*SPACES)
        context, progress = code.place("context", ContextState), code.place(LOCALS, Progress)
        for name, _ in Progress._fields_:
            getattr(progress, name).put(getattr(context.progress, name).get())
        horizon = code.place("tile", TileState).horizon.get()
        # No path from one backward jump to the next is longer than all the groups together.
        longest = 0 if self._mode.supervisor else sum(map(_most_cycles, self.groups.values()))

        def go(point: Point, *, backward: bool) -> None:
            progress.pc.put(point.pc)
            if backward:
                code.jump("leave", unlikely(progress.clock.get() + longest >= horizon))
            code.jump(point.label if point in self.groups else "leave")

        def follow(point: Point, m: TileMachine, next_pc: Value) -> None:
            if next_pc.op == "select":
                condition, if_true, if_false = next_pc.args
                with code.when(condition):
                    follow(point, m, if_true)
                follow(point, m, if_false)
            elif (pc := next_pc.known()) is not None:
                go(_successor(point, m, pc), backward=pc <= point.pc)
            else:
                for target in sorted(self._returns):
                    with code.when(next_pc == target.pc):
                        go(target, backward=True)
                code.jump("leave")

        self._leave_if_code_changed(code)
        pc, repeating = progress.pc.get(), progress.repeat_count.get() != 0
        bounds = context.repeat_first.get(), context.repeat_end.get()
        for entry in sorted(self.entries):
            matches = repeating == bool(entry.body)
            for bound, expected in zip(bounds, entry.body, strict=False):
                matches &= bound == expected
            with code.when((pc == entry.pc) & matches):
                go(entry, backward=True)
        code.jump("leave")

        for point in sorted(self.groups):
            code.label(point.label)
            m, next_pc = self._translate(code, point)
            progress.pc.put(next_pc)
            if m.yields:
                code.jump("leave")
            else:
                follow(point, m, next_pc)

        code.label("leave")
        for name, _ in Progress._fields_:
            getattr(context.progress, name).put(getattr(progress, name).get())
        code.finish(0)
        return code

    def _leave_if_code_changed(self, code: Function) -> None:
        """A store to this code makes the region leave, so looking on the way in is enough."""
        words = {
            point.pc + 4 * n: word
            for point, group in self.groups.items()
            for n, word in enumerate(group.words)
        }
        changed = FALSE
        by_run = itertools.groupby(
            enumerate(sorted(words)),
            lambda item: (item[1] - 4 * item[0], item[0] // _WORDS_COMPARED_AT_ONCE),
        )
        for _, run in by_run:
            addresses = [address for _, address in run]
            expected = constant(U32, [words[address] for address in addresses])
            at = Address("memory", offset=addresses[0] - self._mode.arch.base)
            changed |= (code.read(at, expected.type) != expected).any()
        code.jump("leave", unlikely(changed))


def _known_targets(next_pc: Value) -> Iterator[int]:
    if next_pc.op == "select":
        for choice in next_pc.args[1:]:
            yield from _known_targets(choice)
    elif next_pc.known() is not None:
        yield next_pc.known()


def _successor(point: Point, m: TileMachine, pc: int) -> Point:
    body = tuple(bound.known() for bound in m.body) if m.body else point.body
    return Point(pc, body if body and pc != body[1] else ())


def _most_cycles(group: Group) -> int:
    slots = max(instruction.form.cost for instruction in group.instructions)
    return (slots + timing.MISALIGNED_BUNDLE_SLOTS) * timing.SLOT
