"""The abstract machine as the hardware has it: each call adds to a function of the tile's state."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs

from ipusim.ir.code import Address, Function, Place
from ipusim.ir.types import U32, U64, Type
from ipusim.ir.values import FALSE, TRUE, Value, concat, constant, minimum, select, unlikely
from ipusim.isa.arch import BANK_SIZE, FETCH_AHEAD, WORKERS, Arch
from ipusim.isa.csrs import ESR
from ipusim.isa.machine import Fault, Register, Use
from ipusim.tile.state import (
    DISCARD,
    FIRST_ZERO,
    LOG_CAPACITY,
    LOG_HEADROOM,
    POPULATED,
    SHADOWED_CSRS,
    STORED_CSRS,
    SUPERVISOR,
    UNITS,
    VERTEX_BASE,
    WORKER_BASE,
    ContextState,
    Note,
    TileState,
    memory_layout,
)
from ipusim.tile.translation import timing

SPACES = ("context", "tile", "memory", "tally")
_AT_LAUNCH = {"FP_CTL": "FP_ICTL", "FP_NFMT": "FP_INFMT", "FP_SCL": "FP_ISCL"}


@attrs.frozen(cache_hash=True)
class Mode:
    """What generated code is specialised for."""

    arch: Arch
    supervisor: bool
    checks: bool
    tally: bool


@attrs.frozen(eq=False)
class Position:
    """Where an issue is. In a hot region these are constants, and elsewhere are read as it runs."""

    pc: Value
    words: tuple[Value, ...]
    bundled: Value
    repeating: Value
    repeat_first: Value
    repeat_end: Value
    progress: Place
    # In a hot region: the label that hands this issue back, and the lowest address clear of code.
    way_out: str | None = None
    data_floor: int | None = None
    all_defined: bool = False  # whether the region has made sure of each register in `masks`
    stochastic: bool = False  # whether a hot region is compiled for stochastic rounding


@attrs.frozen(eq=False)
class Words:
    """Words of state that are read and written as one."""

    value: Place
    # Where the checks keep the undefined bits and their origin, if there can be any.
    shadow: tuple[Place, Place] | None = None

    @staticmethod
    def of(cell: Place) -> Words:
        return Words(cell.value, (cell.undefined, cell.origin))

    @staticmethod
    def within(cells: Place, first: Value | int, count: int) -> Words:
        value, undefined = cells.value.span(first, count), cells.undefined.span(first, count)
        return Words(value, (undefined, cells.origin))


class _Register:
    """`sources` are read, and `targets` written: they differ where a write is discarded."""

    def __init__(
        self, machine: TileMachine, words: int, sources: list[Words] | Value, targets: list[Words]
    ) -> None:
        self.words = words
        self._machine, self._sources, self._targets = machine, sources, targets

    @functools.cached_property
    def value(self) -> Value:
        if isinstance(self._sources, Value):
            return self._sources
        return concat(*map(self._machine.read, self._sources))

    def set(self, value: Value, when: Value = TRUE) -> None:
        words = value.view(U32)
        if len(words) != self.words:
            raise TypeError(f"{value.type} does not fill {self.words} words")

        def write() -> None:
            with self._machine.code.when(when):
                for n, target in enumerate(self._targets):
                    self._machine.write(target, words[n] if len(self._targets) > 1 else words)

        self._machine.effects.append(write)


class TileMachine:
    """One issue. Reads and faults are emitted at once; `effects` wait until no fault can follow."""

    def __init__(self, code: Function, mode: Mode, at: Position, now: Value) -> None:
        self.code, self.at, self.now = code, at, now
        self.arch, self.supervisor = mode.arch, mode.supervisor
        self.context = code.place("context", ContextState)
        self.tile = code.place("tile", TileState)
        self.next_pc = at.pc + 4 + at.bundled.to(U32) * 4
        self.word_address = at.pc  # of the half of a bundle that is being evaluated
        self.effects: list[Callable[[], None]] = []
        self.addresses: list[Value] = []
        self.masks: list[Place] = []  # the undefined bits of each register that the checks met
        self.flags = constant(U32, 0)
        self.slots = constant(U32, 1)
        self.taken, self.target = FALSE, self.next_pc
        self.body: tuple[Value, Value] | None = None  # the bounds of a `rpt` that this issue starts
        self.yields = False

    def rare(self, condition: Value) -> Value:
        if self.at.way_out is None:
            return unlikely(condition)
        self.code.jump(self.at.way_out, unlikely(condition))
        return FALSE

    def use(self, value: Value, purpose: Use) -> Value:
        return value

    def fault(self, fault: Fault, when: Value = TRUE, detail: Value | int = 0) -> None:
        with self.code.when(self.rare(when)):
            self.tile.fault_detail.put(detail)
            self.code.finish(fault)

    def finish_early(self, when: Value) -> None:
        self.slots = select(when, 1, self.slots)

    def commit(self) -> None:
        for effect in self.effects:
            effect()

    def note(self, note: Value | Note, address: Value | int = 0, detail: Value | int = 0) -> None:
        """Add a record to the log, and have the engine stop before that is full."""
        count = self.tile.log_count.get()
        record = self.tile.log[count]
        record.note.put(note)
        record.context.put(self.context.number.get())
        record.pc.put(self.word_address)
        record.address.put(address)
        record.cycle.put(self.now)
        record.detail.put(detail)
        self.tile.log_count.put(count + 1)
        with self.code.when(unlikely(count >= LOG_CAPACITY - LOG_HEADROOM)):
            self.tile.horizon.put(0)

    # Registers

    def read(self, words: Words) -> Value:
        return words.value.get()

    def write(self, words: Words, value: Value) -> None:
        words.value.put(value)

    def register(self, file: str, first: Value, span: int) -> Register:
        cells = getattr(self.context, file)
        written = select(first < POPULATED[file], first, DISCARD)
        read = [first + n for n in range(span)]
        if span == 4:  # the last quad is a constant zero, though $a12 and $a13 alone are not
            read = [select(read[-1] > FIRST_ZERO[file], FIRST_ZERO[file], n) for n in read]
        sources = [Words.of(cells[n]) for n in read]
        targets = [Words.of(cells[written + n]) for n in range(span)]
        if written.known() == DISCARD:
            targets = []
        if (read[0] >= FIRST_ZERO[file]).known():
            return _Register(self, span, constant(U32 * span, 0), targets)
        return _Register(self, span, sources, targets)

    def csr(self, name: str) -> Register:
        if (value := self._derived_csr(name)) is not None:
            return _Register(self, 1, value, [])
        if name in ("VERTEX_BASE", "WORKER_BASE"):
            cell = self.context.m[VERTEX_BASE if name == "VERTEX_BASE" else WORKER_BASE]
        elif name.startswith("WORKER"):
            cell = self.tile.contexts[int(name[len("WORKER")])].m[WORKER_BASE]
        else:
            owner = self.tile.contexts[SUPERVISOR] if name == "DBG_DATA" else self.context
            cell = owner.csrs[STORED_CSRS.index(name)]
        return self._stored(Words.of(cell) if name in SHADOWED_CSRS else Words(cell.value), 1)

    def stored_csr(self, name: str, context: Place | None = None) -> Place:
        """The word of a control register that is never undefined."""
        return (context or self.context).csrs[STORED_CSRS.index(name)].value

    def _derived_csr(self, name: str) -> Value | None:
        match name:
            case "PC":
                return self.at.pc
            case "WSR":
                return self.context.number.get()
            case "COUNT_L" | "SCOUNT_L":
                return self.now.view(U32)[0]
            case "COUNT_U" | "SCOUNT_U":
                return self.now.view(U32)[1]
            case "REPEAT_FIRST" | "REPEAT_END":
                place: Place = getattr(self.context, name.lower())
                return place.get()
            case "CTXT_STS":
                fields = (self.worker_active(n).to(U32) << 2 * (n + 1) for n in range(WORKERS))
                return sum(fields, constant(U32, 1))
        return None

    def accumulators(self, first: int, count: int, *, odd: bool = False) -> Register:
        words = Words.within(self.context.accumulators, UNITS * odd + first, count)
        return self._stored(words, count)

    def weights(self, first: Value | int, count: int, column: Value | int) -> Register:
        words = Words.within(self.tile.weights, (column * UNITS + first) * 2, 2 * count)
        return self._stored(words, 2 * count)

    def _stored(self, words: Words, count: int) -> Register:
        return _Register(self, count, [words], [words])

    def rounds_stochastically(self) -> Value:
        enabled = self.stored_csr("FP_CTL").get() & ESR != 0
        return ~self.rare(~enabled) if self.at.stochastic else self.rare(enabled)

    def raise_flags(
        self, invalid: Value = FALSE, divide_by_zero: Value = FALSE, overflow: Value = FALSE
    ) -> None:
        for bit, condition in enumerate((invalid, divide_by_zero, overflow)):
            self.flags |= condition.any().to(U32) << bit

    # Memory

    def load(self, address: Value, type: Type, *, interleaved: bool = False) -> Value:
        address = self.access(address, type.width // 8, False, interleaved)
        return self.code.read(self.plane("data", address), type)

    def store(self, address: Value, words: Value) -> None:
        address = self.access(address, words.type.width // 8, True, False)
        self.effects.append(lambda: self.code.write(self.plane("data", address), words))

    def plane(self, name: str, address: Value) -> Address:
        """Where a plane keeps its entry for an address."""
        field = getattr(memory_layout(self.arch), name)
        scale = field.size // self.arch.size
        return Address("memory", address * scale, field.offset - self.arch.base * scale)

    def access(self, address: Value, size: int, is_store: bool, interleaved: bool) -> Value:
        """`address`, after raising every fault that an access there would."""
        address, arch, which = self.use(address, Use.ADDRESS), self.arch, len(self.addresses)
        if self.at.way_out is None:
            record = self.context.accesses[which]
            record.address.put(address)
            record.size.put(size)
            record.is_store.put(is_store)

        at = self.at
        ahead = at.pc + FETCH_AHEAD[self.supervisor]
        first_bank = select(at.repeating, at.repeat_first, at.pc + 4) & -BANK_SIZE
        fetch_end = select(at.repeating, at.repeat_end, ahead)
        past_banks = minimum((fetch_end | BANK_SIZE - 1) + 1, arch.interleaved_base)
        floor = arch.interleaved_base if interleaved else at.data_floor or past_banks

        # Rotating moves any misaligned bits to the top, so that one test passes nearly all.
        offset, shift = address - floor, size.bit_length() - 1
        rotated = offset >> shift | offset << (32 - shift) if shift else offset
        with self.code.when(self.rare(rotated >= (arch.end - floor) >> shift)):
            outside, misaligned = address - arch.base >= arch.size, address % size != 0
            too_low = Fault.NOT_INTERLEAVED if interleaved else Fault.FETCH_CLASH
            fault = select(misaligned, constant(U32, Fault.MISALIGNED_ACCESS), too_low)
            with self.code.when(
                TRUE if interleaved else outside | misaligned | (address >= first_bank)
            ):
                self.tile.fault_detail.put(which)
                self.code.finish(select(outside, Fault.OUTSIDE_MEMORY, fault))

        linear, paired = constant(U32, -BANK_SIZE), -2 * BANK_SIZE | 8
        bank_bits = select(address < arch.interleaved_base, linear, paired)
        for earlier, other in enumerate(self.addresses):
            self.fault(Fault.DATA_CLASH, (address ^ other) & bank_bits == 0, which | earlier << 2)
        self.addresses.append(address)
        return address

    # Control

    def code_address(self, address: Value) -> Value:
        address, arch = self.use(address, Use.ADDRESS), self.arch
        executable = address - arch.base < arch.interleaved_base - arch.base
        self.fault(Fault.BAD_TARGET, ~executable, address)
        self.fault(Fault.MISALIGNED_TARGET, address % 4 != 0, address)
        return address

    def branch(self, target: Value, when: Value = TRUE) -> None:
        self.taken, self.target = self.use(when, Use.BRANCH), self.code_address(target)

    def repeat(self, count: Value, end: Value) -> None:
        count = self.use(count & self.arch.max_repeat, Use.REPEAT_COUNT)
        self.branch(end, count == 0)
        self.body = self.next_pc, end

        def start() -> None:
            self.at.progress.repeat_count.put(count)
            with self.code.when(count != 0):
                self.context.repeat_first.put(self.next_pc)
                self.context.repeat_end.put(end)

        self.effects.append(start)

    def exit(self, status: Value) -> None:
        def end() -> None:
            self.context.active.put(0)
            self.context.busy.increase(self.now + timing.SLOT - self.context.started.get())
            combined = self.stored_csr("SSR", self.tile.contexts[SUPERVISOR])
            combined.put(combined.get() & status.to(U32))
            self._announce(Note.EXIT, status.to(U32))

        self.effects.append(end)
        self.yields = True

    def worker_active(self, worker: int) -> Value:
        other = self.tile.contexts[worker]
        return (other.active.get() != 0) | (other.progress.clock.get() > self.now)

    def launch(self, worker: Value, entry: Value, vertex: Value) -> None:
        vertex &= self.arch.address_mask

        def start() -> None:
            other, cycle = self.tile.contexts[worker], timing.first_issue(worker, self.now)
            other.active.put(1)
            other.progress.pc.put(entry)
            other.progress.clock.put(cycle)
            other.started.put(cycle)
            other.m[VERTEX_BASE].value.put(vertex)
            self.stored_csr("FP_STS", other).put(0)
            for name, initial in _AT_LAUNCH.items():
                self.stored_csr(name, other).put(self.stored_csr(initial).get())
            self._announce(Note.LAUNCH, entry, concat(vertex, worker).view(U64))

        self.effects.append(start)
        self.yields = True

    def sync(self) -> None:
        self.effects.append(lambda: self._announce(Note.SYNC))

    def _announce(self, note: Note, address: Value | int = 0, detail: Value | int = 0) -> None:
        with self.code.when(self.tile.announce.get() != 0):
            self.note(note, address, detail)
