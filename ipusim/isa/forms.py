"""The shape of a row of the instruction table, and of an instruction made from one."""

import functools
from typing import Literal

import attrs

WORD_SIZE = 4
BUNDLE_SIZE = 8
BUNDLE_BIT = 1 << 31
HIGH_SHIFT = 20  # of a `hi` operand


@attrs.frozen(cache_hash=True)
class Operand:
    """One operand of a form, and the field of the word that holds it."""

    # Registers: M, MP, A, AP, AQ. Numbers: u unsigned, s signed, hi the top 12 bits,
    # r relocatable, t a branch target in words, run an offset into memory in words.
    kind: str
    # (highest bit, lowest bit) of each piece of the field, most significant piece first.
    pieces: tuple[tuple[int, int], ...]
    suffix: str = ""
    read: bool = True
    written: bool = False

    @functools.cached_property
    def width(self) -> int:
        return sum(high - low + 1 for high, low in self.pieces)

    @functools.cached_property
    def file(self) -> str | None:
        """The register file, "m" or "a", or None for a number."""
        return self.kind[0].lower() if self.kind.isupper() else None

    @functools.cached_property
    def span(self) -> int:
        """How many registers it names."""
        return {"M": 1, "A": 1, "MP": 2, "AP": 2, "AQ": 4}.get(self.kind, 0)

    @functools.cached_property
    def mask(self) -> int:
        """The bits of the word that the field takes."""
        return self.pack(-1)

    def pack(self, field: int) -> int:
        """The low bits of `field`, each in its place in the word."""
        word = 0
        for high, low in reversed(self.pieces):
            width = high - low + 1
            word |= (field & (1 << width) - 1) << low
            field >>= width
        return word

    def unpack(self, word: int) -> int:
        field = 0
        for high, low in self.pieces:
            width = high - low + 1
            field = field << width | word >> low & (1 << width) - 1
        return field

    @functools.cached_property
    def values(self) -> range:
        """Every value that it can have in an `Instruction`."""
        count = 1 << self.width
        if self.kind == "s":
            return range(-count // 2, count // 2)
        if self.kind == "hi":
            return range(0, 1 << 32, 1 << HIGH_SHIFT)
        return range(0, count, self.span or 1)


@attrs.frozen(eq=False)
class Form:
    """One row of the instruction table."""

    mnemonic: str
    operands: tuple[Operand, ...]
    fixed: int
    context: Literal["both", "worker", "supervisor"]
    pipe: Literal["main", "aux"]
    co_issues: bool
    since: int  # the version of the first architecture that has it
    category: Literal["plain", "control", "system"]
    cost: int  # worker issue slots, at worst


@attrs.frozen
class Instruction:
    """A form with its operands.

    A register is its (lowest) number. A number is what the instruction works with: signed for
    `s`, shifted into place for `hi`, and the field as it stands for the rest.
    """

    form: Form
    operands: tuple[int, ...]
