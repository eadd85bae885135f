"""Where undefined bits came from, packed into the 64 bits that travel with them."""

import enum
from typing import TypeVar

from ipusim.ir.values import Value

_Number = TypeVar("_Number", int, Value)
_FIELD_BITS = 20


class Origin(enum.IntEnum):
    """The kind of origin. Zero, in the memory plane, means that the word was never given."""

    MEMORY = 1  # the first undefined byte's address, and that of the load
    RACE = 2  # the same, and the word's `writer`
    M_REGISTER = 3  # its number
    A_REGISTER = 4
    ACCUMULATORS = 5
    WEIGHTS = 6
    TAS = 7


KIND_SHIFT = 61


def pack_origin(kind: Origin, subject: _Number, load: _Number, writer: _Number) -> _Number:
    """Addresses have 20 bits, and a `writer` has 23 of which two are zero."""
    squeezed = (writer >> 5) << 3 | writer & 7
    return subject | load << _FIELD_BITS | squeezed << 2 * _FIELD_BITS | kind << KIND_SHIFT


def unpack_origin(origin: int) -> tuple[Origin, int, int, int]:
    mask = (1 << _FIELD_BITS) - 1
    squeezed = origin % (1 << KIND_SHIFT) >> 2 * _FIELD_BITS
    writer = (squeezed >> 3) << 5 | squeezed & 7
    return Origin(origin >> KIND_SHIFT), origin & mask, origin >> _FIELD_BITS & mask, writer
