"""Choosing addresses for buffers."""

import bisect
import random
from collections.abc import Iterable, Iterator

import attrs

from ipusim.errors import UsageError
from ipusim.isa.arch import BANK_SIZE, Arch, round_up

PADDING = 128  # bytes on each side of a buffer, for pipelined loops to read into
_SCATTER_TRIES = 64
_MOST_SCATTERED = 32  # buffers; more would only chop memory into gaps too small to use
_ABREAST_SHARE = 0.6  # of scattered placements
_ABREAST_INTERLEAVED_SHARE = 0.9
_SPREAD_SHARE = 0.4  # of the rest
_SHORTEST_STREAM = 48  # bytes; a shorter buffer gives no loop room to run ahead, and is scattered


@attrs.frozen
class Request:
    name: str
    size: int
    align: int
    interleaved: bool = False
    avoided_banks: frozenset[int] = frozenset()


def banks_of(arch: Arch, start: int, end: int) -> frozenset[int]:
    """The banks that a range of addresses and its padding touch."""
    start, end = max(start - PADDING, arch.base), min(end + PADDING, arch.end)
    samples = [*range(start - start % BANK_SIZE, end, BANK_SIZE)]
    return frozenset(arch.bank(address + half) for address in samples for half in (0, 8))


class Placer:
    """Hands out the memory from `floor` up: lowest first, or given a seed, scattered."""

    def __init__(self, arch: Arch, floor: int, seed: int | None) -> None:
        self._arch, self._floor = arch, floor
        self._taken: list[tuple[int, int]] = []  # in order
        self._gaps = [(floor, arch.end)]  # in order, and only those with room for something
        self._random = None if seed is None else random.Random(seed)
        self._edges: list[int] = []
        self._favoured: list[int] = []
        self._left_to_scatter = _MOST_SCATTERED
        # Code with a fast path for buffers that lie far apart needs some cases in which they do.
        self._spread = self._random is not None and self._random.random() < _SPREAD_SHARE
        if self._random and self._random.random() < _ABREAST_SHARE:
            self._favoured = self._abreast(self._random)

    def claim(self, request: Request, address: int) -> int:
        """Take an address that the user chose. It needs no padding, and may share code's banks."""
        arch, end = self._arch, address + request.size
        where = f"{request.name} cannot lie at {address:#x}"
        if address % request.align:
            raise UsageError(f"{where}, which is not a multiple of {request.align}")
        low = arch.interleaved_base if request.interleaved else arch.base
        if not low <= address <= end <= arch.end:
            raise UsageError(
                f"{where}: its {request.size} bytes must be in {low:#x}..{arch.end:#x}"
            )
        if any(start < end and address < stop for start, stop in self._taken):
            raise UsageError(f"{where}, which is in use")
        if self._clashes(request, address):
            raise UsageError(f"{where}, in a bank that it is to be apart from")
        self.reserve(address, end)
        return address

    def place(self, request: Request, *, scatter: bool = True) -> int:
        candidates: Iterable[int] = ()
        if scatter and self._random and self._left_to_scatter:
            self._left_to_scatter -= 1
            candidates = self._scattered(request, self._random)
        for addresses in (candidates, self._lowest(request)):
            for address in addresses:
                if self._fits(request, address):
                    self.reserve(address, address + request.size)
                    return address
        region = "interleaved memory" if request.interleaved else f"{self._arch.name}'s memory"
        apart = " in banks of its own" if request.avoided_banks else ""
        raise UsageError(f"{region} has no room{apart} for {request.name} ({request.size} bytes)")

    def reserve(self, start: int, end: int) -> None:
        bisect.insort(self._taken, (start, end))
        first = max(bisect.bisect(self._gaps, (start, self._arch.end)) - 1, 0)
        last = bisect.bisect(self._gaps, (end, self._arch.end))
        parts = (
            part
            for low, high in self._gaps[first:last]
            for part in ((low, min(high, start)), (max(low, end), high))
        )
        self._gaps[first:last] = [(low, high) for low, high in parts if high - low >= 2 * PADDING]

    def _fits(self, request: Request, address: int) -> bool:
        gap = bisect.bisect(self._gaps, (address, self._arch.end)) - 1
        low, high = self._gaps[gap] if gap >= 0 else (0, 0)
        if request.interleaved:
            low = max(low, self._arch.interleaved_base)
        has_room = low + PADDING <= address <= high - PADDING - request.size
        return has_room and not self._clashes(request, address)

    def _clashes(self, request: Request, address: int) -> bool:
        avoided = request.avoided_banks
        return bool(avoided and avoided & banks_of(self._arch, address, address + request.size))

    def _lowest(self, request: Request) -> Iterator[int]:
        for low, high in self._gaps:
            starts: Iterable[int] = (low, *range(round_up(low + 1, BANK_SIZE), high, BANK_SIZE))
            yield from (round_up(start + PADDING, request.align) for start in starts)

    def _abreast(self, draw: random.Random) -> list[int]:
        """Three places, each a few words more than a bank from the next, and just short of an edge.

        That is where a test of how far apart two buffers are goes wrong. A bank reaches furthest
        in interleaved memory, so a test that holds there nearly always holds elsewhere.
        """
        arch = self._arch
        if draw.random() < _ABREAST_INTERLEAVED_SHARE:
            low, high, span = arch.interleaved_base, arch.end, 2 * BANK_SIZE
        else:
            low, high, span = arch.base, arch.interleaved_base, BANK_SIZE
        edge = draw.randrange(low + 2 * span, high, span)
        # Interleaved words clash only if an even number apart, as strides of six workers keep them.
        distance = span + draw.randrange(0, PADDING, 16) + draw.choice((0, 0, 0, 0, 8))
        # The first two are always neighbours, since there may be no third buffer.
        steps = draw.choice([(0, 1, 2), (1, 0, 2), (1, 2, 0), (2, 1, 0)])
        return [edge - step * distance - draw.randint(1, 8) for step in steps]

    def _scattered(self, request: Request, draw: random.Random) -> Iterator[int]:
        """Mostly about a few bank edges, so that buffers share banks and straddle them."""
        low = self._arch.interleaved_base if request.interleaved else self._floor
        size, align = request.size, request.align
        if size >= _SHORTEST_STREAM:
            yield from (address // align * align for address in self._favoured)
        if self._spread:
            self._edges.clear()
        for attempt in range(_SCATTER_TRIES if low < self._arch.end else 0):
            if not self._edges or attempt > 4 or draw.random() < 0.25:
                self._edges.append(draw.randrange(low, self._arch.end) // BANK_SIZE * BANK_SIZE)
            offset = draw.choice(
                (
                    draw.randint(-size, 0),
                    draw.choice((0, -size)),
                    draw.randint(-size - 4 * PADDING, 4 * PADDING),
                    draw.randint(-BANK_SIZE, BANK_SIZE),
                )
            )
            yield (draw.choice(self._edges[-2:]) + offset) // align * align
