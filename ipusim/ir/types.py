"""The types of values: vectors of unsigned integers or of IEEE floats."""

import attrs


@attrs.frozen(cache_hash=True)
class Type:
    """A scalar is a vector of one lane. Lane 0 holds the lowest bits."""

    bits: int
    lanes: int = 1
    is_float: bool = False

    def __mul__(self, lanes: int) -> "Type":
        """`U16 * 4` is four 16-bit lanes."""
        return Type(self.bits, lanes, self.is_float)

    def __str__(self) -> str:
        return f"{'F' if self.is_float else 'U'}{self.bits}*{self.lanes}"

    @property
    def width(self) -> int:
        return self.bits * self.lanes

    @property
    def mask(self) -> int:
        """A lane of all ones."""
        return (1 << self.bits) - 1

    @property
    def as_bits(self) -> "Type":
        return Type(self.bits, self.lanes)


BOOL = Type(1)
U8 = Type(8)
U16 = Type(16)
U32 = Type(32)
U64 = Type(64)
F32 = Type(32, is_float=True)
F64 = Type(64, is_float=True)
