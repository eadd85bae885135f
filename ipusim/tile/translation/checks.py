"""The checks, as a layer over the machine: undefined values, stray stores, races, long `rpt`s.

A value that races with another context's store counts as undefined, so that loading it is harmless
and using it is not. Hot regions leave at the first undefined bit, and so carry no masks at all.
"""

from collections.abc import Sequence

import attrs

from ipusim.ir.code import Function, Place
from ipusim.ir.types import U32, U64, Type
from ipusim.ir.values import Value, concat, constant, maximum, select, unlikely
from ipusim.isa.csrs import TRAPS
from ipusim.isa.machine import Use
from ipusim.tile.origins import KIND_SHIFT, Origin, pack_origin
from ipusim.tile.state import (
    EPOCH_STEP,
    NO_WRITE_SHIFT,
    PEERS_SHIFT,
    SUPERVISOR,
    TWO_WORDS_SHIFT,
    Note,
)
from ipusim.tile.translation.definedness import Definedness
from ipusim.tile.translation.machine import Mode, Position, TileMachine, Words

_EACH_BYTE = 0x01010101


@attrs.frozen(eq=False)
class _Source:
    """Undefined bits of something that was read, which all have one origin."""

    value: Value
    undefined: Value
    origin: Value

    def unless_raced(self) -> "_Source":
        undefined = select(self.origin >> KIND_SHIFT == Origin.RACE, 0, self.undefined)
        return attrs.evolve(self, undefined=undefined)


def _undefined_by(sources: Sequence[_Source], value: Value) -> Value:
    masks: dict[Value, Value] = {}
    for source in sources:
        masks[source.value] = masks.get(source.value, 0) | source.undefined
    return Definedness(masks).undefined(value)


def _origin_among(sources: Sequence[_Source], value: Value) -> Value:
    """The origin of the first source that leaves any of `value` undefined by itself."""
    origin = constant(U64, 0)
    for source in reversed(sources):
        alone = _undefined_by([source], value)
        if alone.known() != 0:
            is_last = origin.known() == 0
            origin = source.origin if is_last else select(alone.any(), source.origin, origin)
    return origin


def _defined_bytes(undefined: Value) -> Value:
    """How many bytes come before the first that has an undefined bit."""
    lows = ((1 << bits) - 1 for bits in range(8, undefined.type.bits, 8))
    return sum(((undefined & low == 0).to(U32) for low in lows), constant(U32, 0))


class CheckedMachine(TileMachine):
    def __init__(self, code: Function, mode: Mode, at: Position, now: Value) -> None:
        super().__init__(code, mode, at, now)
        self._sources: list[_Source] = []

    # Definedness

    def _track(self, value: Value, undefined: Value, origin: Value) -> None:
        self._sources.append(_Source(value, undefined, origin))

    def _undefined(self, value: Value) -> Value:
        return _undefined_by(self._sources, value)

    def _origin(self, value: Value) -> Value:
        return _origin_among(self._sources, value)

    def use(self, value: Value, purpose: Use) -> Value:
        undefined, sources = self._undefined(value), self._sources
        if undefined.known() == 0:
            return value
        used = Value("alias", value.type, value)
        if purpose == Use.ARITHMETIC:
            # Either outcome of a race is a proper number, and cannot trap as garbage can. Pipelined
            # loops feed in such values and drop the results, so these are followed further.
            sources = [source.unless_raced() for source in sources]
            followed = undefined
            undefined = select(self._has_switched_traps_off(), 0, _undefined_by(sources, value))
            self._track(used, followed & ~undefined, self._origin(value))
        with self.code.when(unlikely(undefined)):
            self.note(Note.UNDEFINED, purpose, _origin_among(sources, value))
        return used

    def _has_switched_traps_off(self) -> Value:
        """A worker that never had them on may still meet them under Poplar."""
        given = self.stored_csr("FP_ICTL", self.tile.contexts[SUPERVISOR]).get()
        return (given & TRAPS != 0) & (self.stored_csr("FP_CTL").get() & TRAPS == 0)

    def _shadow(self, words: Words) -> tuple[Place, Place] | None:
        if words.shadow:
            self.masks.append(words.shadow[0])
        return None if self.at.all_defined else words.shadow

    def read(self, words: Words) -> Value:
        value = super().read(words)
        if shadow := self._shadow(words):
            undefined, origin = (place.get() for place in shadow)
            if self.rare(undefined).known() != 0:
                self._track(value, undefined, origin)
        return value

    def write(self, words: Words, value: Value) -> None:
        super().write(words, value)
        if shadow := self._shadow(words):
            (mask, origin), undefined = shadow, self._undefined(value)
            mask.put(undefined)
            with self.code.when(unlikely(undefined)):
                origin.put(self._origin(value))

    # Memory

    def load(self, address: Value, type: Type, *, interleaved: bool = False) -> Value:
        value = super().load(address, type, interleaved=interleaved)
        address = self.addresses[-1]
        first_word = address & -4 if type.bits < 32 else address
        marks = self._marks(first_word, len(value))
        raced = marks & 1 << self.context.number.get() != 0
        undefined = ~self.code.read(self.plane("defined", address), type)
        if (self.rare(undefined) | self.rare(raced)).known() != 0:
            undefined |= raced.to(type * 1, signed=True)
            for lane in range(len(value)):
                only = constant(type, [-(n == lane) for n in range(len(value))])
                first = address + 4 * lane + _defined_bytes(undefined[lane])
                origin = self._memory_origin(first, raced[lane])
                self._track(value, undefined & only, origin)
        marks |= self.context.peers.get() << NO_WRITE_SHIFT
        self.effects.append(lambda: self.code.write(self.plane("marks", first_word), marks))
        return value

    def _memory_origin(self, address: Value, raced: Value) -> Value:
        word = address & -4
        stored = self.code.read(self.plane("origin", word), U64)
        writer = self.code.read(self.plane("writer", word), U32).to(U64)
        place = address.to(U64), self.at.pc.to(U64)
        own = select(stored != 0, stored, pack_origin(Origin.MEMORY, *place, writer & 0))
        return select(raced, pack_origin(Origin.RACE, *place, writer), own)

    def _marks(self, address: Value, words: int) -> Value:
        """Marks from an earlier epoch are smaller than any from this one, and count as none."""
        marks = self.code.read(self.plane("marks", address), U32 * words)
        return maximum(marks, self.tile.epoch.get())

    def store(self, address: Value, words: Value) -> None:
        super().store(address, words)
        address = self.addresses[-1]
        number, peers = self.context.number.get(), self.context.peers.get()
        self._check_permit(address, words, number)
        self._check_order(address, len(words), number, peers)
        marks = self.tile.epoch.get() | peers | peers << NO_WRITE_SHIFT

        def record() -> None:
            undefined = self._undefined(words)
            self.code.write(self.plane("defined", address), ~undefined)
            for plane, entry in (("marks", marks), ("writer", self.at.pc * 8 + number)):
                self.code.write(self.plane(plane, address), concat(*[entry] * len(words)))
            with self.code.when(unlikely(undefined)):
                for lane, word in enumerate(words):
                    self.code.write(self.plane("origin", address + 4 * lane), self._origin(word))

        self.effects.append(record)

    def _check_permit(self, address: Value, words: Value, number: Value) -> None:
        barred = ~self.code.read(self.plane("permits", address), words.type) & _EACH_BYTE << number
        with self.code.when(self.rare(barred)):
            old = self.code.read(self.plane("data", address), words.type)
            changed = (old ^ words) & (barred >> number) * 0xFF
            with self.code.when(changed.any()):
                detail = changed.view(U64) if len(words) == 2 else changed.to(U64)
                self.note(Note.OVERRUN, address, detail)

    def _check_order(self, address: Value, words: int, number: Value, peers: Value) -> None:
        marks = self._marks(address, words)
        with self.code.when(self.rare(marks & 1 << (number + NO_WRITE_SHIFT))):
            written = marks & 1 << number != 0
            word = select(written[0] | ~written.any(), address, address + 4)
            writer = self.code.read(self.plane("writer", word), U32).to(U64)
            later = self.tile.epoch_start.get() | peers.to(U64) << PEERS_SHIFT
            later |= words - 1 << TWO_WORDS_SHIFT
            note = select(written.any(), constant(U32, Note.BOTH_WRITE), Note.WRITE_AFTER_READ)
            self.note(note, word, select(written.any(), writer, later))

    # Control

    def repeat(self, count: Value, end: Value) -> None:
        with self.code.when(self.rare(count & ~self._undefined(count) > self.arch.max_repeat)):
            self.note(Note.REPEAT_COUNT, count)
        super().repeat(count, end)

    def launch(self, worker: Value, entry: Value, vertex: Value) -> None:
        def part_ways() -> None:
            peers = self.context.peers.get()
            with self.code.when(peers == 0):
                self.tile.epoch_start.put(self.now + 1)
            self.context.peers.put(peers | 1 << worker)

        super().launch(worker, entry, vertex)
        self.effects.append(part_ways)

    def sync(self) -> None:
        def next_epoch() -> None:
            with self.code.when(self.context.peers.get() != 0):
                self.tile.epoch.increase(EPOCH_STEP)
                self.context.peers.put(0)

        super().sync()
        self.effects.append(next_epoch)
