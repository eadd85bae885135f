"""IEEE half conversions in integer and float operations, for hosts with no instructions for them.

LLVM would call a C run-time library there, which a process need not have.
"""

from ipusim.ir.types import F32, U16, U32
from ipusim.ir.values import Value, select

_DROPPED = 13  # the significand bits that a float has beyond a half's
_REBIAS = (127 - 15) << 23


def from_half(bits: Value) -> Value:
    magnitude = (bits & 0x7FFF).to(U32)
    normal = (magnitude << _DROPPED) + _REBIAS
    small = (magnitude.to(F32, signed=True) * 2.0**-24).view(U32)
    large = select(magnitude >= 0x7C00, normal + _REBIAS, normal)
    return (select(magnitude < 0x400, small, large) | (bits & 0x8000).to(U32) << 16).view(F32)


def to_half(floats: Value) -> Value:
    bits = floats.view(U32)
    magnitude = bits & 0x7FFFFFFF
    to_even = 0xFFF + magnitude.field(_DROPPED)
    normal = (magnitude - _REBIAS + to_even) >> _DROPPED
    # A float near one half is a whole number of the smallest denormal halves, so adding rounds.
    small = (abs(floats) + 0.5).view(U32) & 0x7FF
    finite = select(abs(floats) < 2.0**-14, small, select(abs(floats) < 65520.0, normal, 0x7C00))
    return (select(magnitude > 0x7F800000, 0x7E00, finite) | bits >> 16 & 0x8000).to(U16)
