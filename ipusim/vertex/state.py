"""A vertex's state: its fields laid out as a C struct, and placed on a tile with their data."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from ipusim.errors import UsageError, did_you_mean
from ipusim.isa.arch import Arch
from ipusim.tile.memory import Access, Buffer
from ipusim.tile.tile import Tile
from ipusim.vertex.elements import Array
from ipusim.vertex.fields import Field, Scalar, Value, Vector
from ipusim.vertex.layouts import Extent, Layout, ListLayout, NestedLayout, layout

STATE_NAME = "vertex state"
_PADDING = b"\xa5"  # not zero, so that a load wider than its field shows

Decoded = int | float | Extent | list[Extent]


@attrs.frozen
class Slot:
    """A field, and the bytes of the state that it takes on one architecture."""

    name: str
    field: Field
    offset: int
    size: int
    layout: Layout | None  # None for a scalar

    @property
    def type_name(self) -> str:
        if self.layout is None:
            return str(self.field.dtype)
        return f"{type(self.field).__name__} {self.field.dtype} {self.layout.name}"


class Struct:
    """Fields in the order of their declaration, each at its natural alignment."""

    def __init__(self, fields: Mapping[str, Field], arch: Arch) -> None:
        self.fields = dict(fields)
        self.arch = arch
        self.slots: dict[str, Slot] = {}
        self.align = 4
        end = 0
        for name, field in fields.items():
            with _naming(name):
                self._check(name, field)
                if isinstance(field, Scalar):
                    form, size, align = None, field.dtype.itemsize, field.dtype.itemsize
                else:
                    form = layout(field.layout, field.alignment, arch)
                    size, align = form.size, min(form.size, 4)
            offset = end + -end % align
            self.slots[name] = Slot(name, field, offset, size, form)
            self.align, end = max(self.align, align), offset + size
        self.size = end + -end % self.align
        self.vectors = {name: f for name, f in fields.items() if isinstance(f, Vector)}
        self.results = [name for name, f in self.vectors.items() if f.access in ("out", "inout")]

    def _check(self, name: str, field: object) -> None:
        if not isinstance(field, Field):
            raise UsageError(f"{field!r} is not a Scalar, Input, Output, InOut or Scratch")
        others = [n for n, f in self.fields.items() if n != name and isinstance(f, Vector)]
        for other in field.apart_from if isinstance(field, Vector) else ():
            if other not in others:
                hint = did_you_mean(other, others)
                raise UsageError(f"there is no other vector '{other}' to keep apart from{hint}")

    def convert(self, values: Mapping[str, Any]) -> dict[str, Value]:
        """Each of `values` in its field's type."""
        for name in values:
            if name not in self.fields:
                hint = did_you_mean(str(name), self.fields) or f"; it has {', '.join(self.fields)}"
                raise UsageError(f"the state has no field '{name}'{hint}")
        return {n: f.convert(values[n], n) for n, f in self.fields.items() if n in values}

    def apart(self, name: str) -> list[str]:
        """The vectors that must share no bank with this one, whichever of the two says so."""
        mine = self.vectors[name].apart_from
        return [n for n, f in self.vectors.items() if n in mine or name in f.apart_from]


class PlacedState:
    """A state and its vectors in a tile's memory. A ragged list has a buffer for each vector."""

    def __init__(
        self,
        tile: Tile,
        struct: Struct,
        values: Mapping[str, Value],
        addresses: Mapping[str, int] | None = None,  # of any buffers that must lie just so
    ) -> None:
        self.tile = tile
        self._addresses = addresses or {}
        self.struct = struct
        self.buffers: dict[str, list[Buffer]] = {}
        image = bytearray(_PADDING * struct.size)
        for name, slot in struct.slots.items():
            with _naming(name):
                image[slot.offset : slot.offset + slot.size] = self._place(slot, values[name])
        self.state = self._alloc(STATE_NAME, np.frombuffer(image, np.uint8), struct.align)

    def read(self, name: str) -> Value:
        """A vector's elements as they are now."""
        arrays = [buffer.read() for buffer in self.buffers[name]]
        return arrays if self.struct.vectors[name].ragged else arrays[0]

    def decode(self) -> dict[str, Decoded]:
        """The state as it is in memory now, with its pointers expanded and its lists unpacked."""
        image = self.tile.read(self.state.address, self.struct.size)
        return {
            name: self._decode(slot, image[slot.offset : slot.offset + slot.size])
            for name, slot in self.struct.slots.items()
        }

    def _place(self, slot: Slot, value: Value) -> bytes:
        if slot.layout is None:
            return np.asarray(value).tobytes()
        if isinstance(slot.layout, ListLayout):
            word = self._place_list(slot.name, slot.layout, list(value))
        elif isinstance(slot.layout, NestedLayout):
            word = self._place_nested(slot.name, slot.layout, list(value))
        else:
            array = np.asarray(value)
            (buffer,) = self._alloc_vectors(slot.name, {slot.name: array})
            word = slot.layout.pack(buffer.address, array.size)
        return word.to_bytes(slot.size, "little")

    def _place_list(self, name: str, form: ListLayout, rows: list[Array]) -> int:
        form.check_count(len(rows))
        extents = self._alloc_rows(name, rows)
        base = min((address for address, _ in extents), default=self.tile.program.arch.base)
        words = np.array(form.pack_table(base, extents), np.uint32)
        table = self._alloc(f"{name}.table", words, 4)
        return form.pack_header(base, table.address, len(rows))

    def _place_nested(self, name: str, form: NestedLayout, rows: list[Array]) -> int:
        references = [form.inner.pack(*extent) for extent in self._alloc_rows(name, rows)]
        words = np.array(references, f"u{form.inner.size}")
        table = self._alloc(f"{name}.table", words, max(4, form.outer.address.unit))
        return form.outer.pack(table.address, len(rows))

    def _alloc_rows(self, name: str, rows: list[Array]) -> list[tuple[int, int]]:
        """The address and the length of each."""
        buffers = self._alloc_vectors(name, {f"{name}[{i}]": row for i, row in enumerate(rows)})
        return [(buffer.address, row.size) for buffer, row in zip(buffers, rows, strict=True)]

    def _alloc_vectors(self, name: str, arrays: Mapping[str, Array]) -> list[Buffer]:
        field = self.struct.vectors[name]
        apart = [b for other in self.struct.apart(name) for b in self.buffers.get(other, ())]
        rules = {"interleaved": field.interleaved, "apart_from": apart}
        self.buffers[name] = [
            self._alloc(label, array, field.alignment, field.access, **rules)
            for label, array in arrays.items()
        ]
        return self.buffers[name]

    def _alloc(
        self, name: str, array: Array, align: int, access: Access = "in", **rules: Any
    ) -> Buffer:
        address = self._addresses.get(name)
        return self.tile.alloc(array, align, name=name, access=access, address=address, **rules)

    def _decode(self, slot: Slot, data: bytes) -> Decoded:
        if slot.layout is None:
            number: int | float = np.frombuffer(data, slot.field.dtype).item()
            return number
        word = int.from_bytes(data, "little")
        if isinstance(slot.layout, NestedLayout):
            inner, (table, count) = slot.layout.inner, slot.layout.outer.unpack(word)
            size = inner.size * (len(self.buffers[slot.name]) if count is None else count)
            references = np.frombuffer(self.tile.read(table, size), f"u{inner.size}")
            return [inner.unpack(reference) for reference in references.tolist()]
        if not isinstance(slot.layout, ListLayout):
            return slot.layout.unpack(word)
        base, table, count = slot.layout.unpack_header(word)
        words = np.frombuffer(self.tile.read(table, 4 * count), np.uint32)
        return slot.layout.unpack_table(base, words.tolist())


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
