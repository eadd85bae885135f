"""The types of values: vectors of unsigned integers or of IEEE floats."""

import functools

import attrs


@attrs.frozen(eq=False)
class Type:
    """A scalar is a vector of one lane. Lane 0 holds the lowest bits.

    There is one object for each type, made by `type_of`, since types are compared very often.
    """

    bits: int
    lanes: int
    is_float: bool
    width: int  # of all the lanes together
    mask: int  # a lane of all ones

    def __mul__(self, lanes: int) -> "Type":
        """`U16 * 4` is four 16-bit lanes."""
        return type_of(self.bits, lanes, self.is_float)

    def __str__(self) -> str:
        return f"{'F' if self.is_float else 'U'}{self.bits}*{self.lanes}"

    @property
    def as_bits(self) -> "Type":
        return type_of(self.bits, self.lanes, False)


@functools.cache
def type_of(bits: int, lanes: int, is_float: bool, /) -> Type:
    return Type(bits, lanes, is_float, bits * lanes, (1 << bits) - 1)


BOOL, U8, U16, U32, U64 = (type_of(bits, 1, False) for bits in (1, 8, 16, 32, 64))
F32, F64 = (type_of(bits, 1, True) for bits in (32, 64))
