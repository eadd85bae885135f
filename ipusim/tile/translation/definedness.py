"""Which bits of a value are undefined, given that for the values it was made from.

The rules are those of Valgrind's memcheck: exact for moves, masks, shifts, sums and comparisons.
Elsewhere one undefined bit spoils its whole lane.
"""

import functools
import operator
from collections.abc import Mapping

from ipusim.ir.values import Value, apply, concat, constant, select

_ACROSS_LANES = ("shuffle", "concat", "any", "unlikely")


class Definedness:
    """`sources` gives the undefined bits of what was read. Any other read is wholly defined."""

    def __init__(self, sources: Mapping[Value, Value]) -> None:
        self._undefined = dict(sources)
        # For what floating point went into: the masks, any of which spoils a lane.
        self._spoilers: dict[Value, dict[Value, None]] = {}

    def undefined(self, value: Value) -> Value:
        """A mask of the undefined bits, in integer lanes."""
        if value not in self._undefined:
            self._undefined[value] = self._work_out(value)
        return self._undefined[value]

    def _work_out(self, value: Value) -> Value:
        if value.op == "choose":
            # The general result depends on the same lanes as the ordinary one, at far more cost.
            return self.undefined(value.args[2])
        # An alias has been reported already, unless it is among the sources.
        masks = [] if value.op == "alias" else [self.undefined(arg) for arg in value.args]
        if all(mask.known() == 0 for mask in masks):
            return constant(value.type.as_bits, 0)
        if not self._is_arithmetic(value):
            return _rule(value, masks)
        spoilers = self._spoilers[value] = {}
        for arg, mask in zip(value.args, masks, strict=True):
            spoilers.update(self._spoilers.get(arg) or ({} if mask.known() == 0 else {mask: None}))
        return _spoil(functools.reduce(operator.or_, (mask != 0 for mask in spoilers)), value)

    def _is_arithmetic(self, value: Value) -> bool:
        if value.op in _ACROSS_LANES or len(value) != len(value.args[0]):
            return False
        has_float = any(node.type.is_float for node in (value, *value.args))
        return (has_float and value.op != "view") or any(a in self._spoilers for a in value.args)


def _rule(value: Value, masks: list[Value]) -> Value:
    bits = value.type.as_bits
    match value.op:
        case "unlikely":
            return masks[0]
        case "shuffle":
            return masks[0][value.detail]
        case "concat":
            return concat(*masks)
        case "view":
            return masks[0].view(bits * 1)
        case "zext" | "sext" | "trunc":
            return apply(value.op, bits, masks[0])
        case "select":
            condition, x, y = value.args
            either = masks[1] | masks[2] | x ^ y
            return select(masks[0], either, select(condition, masks[1], masks[2]))
        case "any":
            return masks[0].any() & ~(value.args[0] & ~masks[0]).any()
    return _integer_rule(value, *masks) if len(masks) == 2 else _spoil(masks[0], value)


def _integer_rule(value: Value, ux: Value, uy: Value) -> Value:
    x, y = value.args
    either = ux | uy
    if x is y and value.op in ("sub", "xor"):
        return ux & 0
    if value.op == "slt":
        x, y = (operand ^ 1 << (x.type.bits - 1) for operand in (x, y))
    least_x, most_x, least_y, most_y = x & ~ux, x | ux, y & ~uy, y | uy
    match value.op:
        case "xor":
            return either
        case "and":
            return either & most_x & most_y
        case "or":
            return either & ~least_x & ~least_y
        case "shl" | "lshr" | "ashr":
            return apply(value.op, ux.type, ux, y) | _spoil(uy, value)
        case "add":
            return either | (least_x + least_y) ^ (most_x + most_y)
        case "sub":
            return either | (least_x - most_y) ^ (most_x - least_y)
        case "mul":
            # An undefined bit reaches the product from the lowest bit that the other may have set.
            reach = (ux & -ux) * (most_y & -most_y) | (uy & -uy) * (most_x & -most_x)
            return reach | -reach
        case "eq" | "ne":
            return (either != 0) & ((x ^ y) & ~either == 0)
        case "lt" | "slt":
            return (least_x < most_y) ^ (most_x < least_y)
        case "le":
            return (least_x <= most_y) ^ (most_x <= least_y)
    return _spoil(either, value)


def _spoil(mask: Value, value: Value) -> Value:
    return (mask != 0).to(value.type.as_bits * 1, signed=True)
