"""The source of every choice that a case generator makes.

Each choice is written on a tape, under its kind and its place among the choices of that kind. A
draw that is given a tape, and no seed, replays it: that is how a failure is made smaller. Zero is
the simplest entry on a tape, and stands in for any that is missing.
"""

import collections
import functools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ipusim.errors import UsageError
from ipusim.verify import samples
from ipusim.vertex.elements import Array, element_type

T = TypeVar("T")
Tape = dict[tuple[str, int], int | Array]

MAX_ARRAY_BYTES = 1 << 26  # a hundred times a tile's memory


class Draw:
    """What a generator asks for its sizes, choices and arrays."""

    def __init__(
        self,
        source: str | Tape,
        arch: str = "ipu2",
        defines: Mapping[str, Any] | None = None,
        pinned: Mapping[str, int] | None = None,
    ) -> None:
        self.arch = arch
        self.defines = defines or {}
        self._pinned = pinned or {}
        self._random = random.Random(source) if isinstance(source, str) else None
        self._replayed = {} if isinstance(source, str) else source
        self._seen: collections.Counter[str] = collections.Counter()
        self._tape: Tape = {}
        self._sizes: dict[str, int] = {}

    def size(
        self, name: str, low: int, high: int, *, step: int = 1, special: Iterable[int] = ()
    ) -> int:
        """One of low, low + step ... high: mostly a small one, often an end or a special one."""
        _check_range(f"size '{name}'", low, high)
        if name in self._pinned:
            size = self._pinned[name]
            if size < low or (size - low) % step:
                first = ", ".join(str(low + n * step) for n in range(3))
                raise UsageError(f"{name} cannot be {size}: it is one of {first}...")
        else:
            last = (high - low) // step
            liked = [(size - low) // step for size in special if low <= size <= high]
            fresh = self._random and samples.size(self._random, last, liked)
            size = low + step * self._note(f"size {name}", fresh, 0, last)
        self._sizes[name] = size
        return size

    def integer(self, low: int, high: int) -> int:
        """From low to high, both included: often at or next to an end."""
        low, high = int(low), int(high)
        _check_range("integer", low, high)
        simplest = min(max(0, low), high)
        low, high = low - simplest, high - simplest
        fresh = self._random and samples.integer(self._random, low, high)
        return simplest + self._note("integer", fresh, low, high)

    def choice(self, options: Sequence[T], name: str | None = None) -> T:
        """One of `options`, of which the first is the simplest. A name lets it be pinned."""
        if not len(options):
            raise UsageError("draw.choice needs at least one option")
        if name in self._pinned:
            matches = [option for option in options if option == self._pinned[name]]
            if not matches:
                raise UsageError(f"{name} cannot be {self._pinned[name]}: it is one of {options}")
            option = matches[0]
        else:
            fresh = self._random and self._random.randrange(len(options))
            option = options[self._note(f"choice {name}", fresh, 0, len(options) - 1)]
        if name is not None and isinstance(option, int):
            self._sizes[name] = int(option)
        return option

    def chance(self, probability: float = 0.5) -> bool:
        """True with this probability."""
        fresh = self._random and int(self._random.random() < probability)
        return bool(self._note("chance", fresh, int(probability >= 1), int(probability > 0)))

    def array(
        self,
        dtype: DTypeLike,
        shape: int | Sequence[int] = (),
        low: float | None = None,
        high: float | None = None,
        *,
        special: Sequence[float] = (),
    ) -> Array:
        """Finite values from low to high, with the extremes and `special` mixed in at times."""
        element = element_type(dtype)
        extents = tuple(map(int, np.atleast_1d(shape)))
        if math.prod(extents) * element.itemsize > MAX_ARRAY_BYTES:
            raise UsageError(f"an array of {element} with shape {extents} cannot fit on a tile")
        if low is not None and high is not None:
            _check_range("array", low, high)
        values = samples.Values(element, low, high, special)
        key = self._key(f"array {element.char} {len(extents)}")
        if self._random:
            array = values.sample(self._random, self._generator, extents)
        else:
            array = values.refit(self._replayed.get(key), extents)
        self._tape[key] = array.copy()
        return array

    @functools.cached_property
    def _generator(self) -> np.random.Generator:
        assert self._random
        return np.random.default_rng(self._random.getrandbits(64))

    def _key(self, kind: str) -> tuple[str, int]:
        self._seen[kind] += 1
        return kind, self._seen[kind]

    def _note(self, kind: str, fresh: int | None, low: int, high: int) -> int:
        key = self._key(kind)
        chosen = min(max(int(self._replayed.get(key, 0)), low), high) if fresh is None else fresh
        self._tape[key] = chosen
        return chosen


def recorded(draw: Draw) -> tuple[Tape, dict[str, int]]:
    """The tape of all that was drawn, and the named sizes among it."""
    return draw._tape, draw._sizes


def _check_range(what: str, low: float, high: float) -> None:
    if low > high:
        raise UsageError(f"cannot draw the {what}: nothing lies from {low} to {high}")
