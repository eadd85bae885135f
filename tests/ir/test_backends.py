"""Both back ends against NumPy, and the half conversions of a host that has none of its own."""

import ctypes
import platform

import numpy as np
import pytest

from ipusim.ir.code import Address, Function
from ipusim.ir.jit import Jit, host_jit
from ipusim.ir.to_python import compile_to_python, space
from ipusim.ir.types import F32, F64, U16, U32
from ipusim.ir.values import concat, constant, from_half, select, to_half, unlikely

LANES = 8
RANDOM = np.random.default_rng(0)
EDGES = [0, 1, 0x7F800000, 0x80000000, 0xFFFFFFFF, 0x477FF000, 0x33000000, 0x33000001]
X = np.concatenate([EDGES, RANDOM.integers(0, 2**32, 56)]).astype(np.uint32)
Y = RANDOM.permutation(X)


def floats(x):
    return x.view(np.float32)


CASES = {
    "integers": (lambda x, y: (x * y - x ^ y) | 5 - x, lambda x, y: (x * y - x ^ y) | 5 - x),
    "shifts": (
        lambda x, y: (x << y) + (x >> y) + x.signed_shift_right(y),
        lambda x, y: (x << y % 32) + (x >> y % 32) + (x.view("i4") >> y.view("i4") % 32).view("u4"),
    ),
    "choices": (
        lambda x, y: select(x.signed_less(y), x // 7, select(x >= y, y % 6, 3)),
        lambda x, y: np.where(x.view("i4") < y.view("i4"), x // 7, np.where(x >= y, y % 6, 3)),
    ),
    "lanes": (
        lambda x, y: concat(x.view(U16)[1::2], y.view(U16)[:8]).view(U32),
        lambda x, y: np.concatenate([x.view("u2")[1::2], y.view("u2")[:8]]).view("u4"),
    ),
    "lazy": (
        lambda x, y: select(unlikely(x == 0), x.count_ones(), y),
        lambda x, y: np.bitwise_count(x).astype("u4") if (x == 0).any() else y,
    ),
    "floats": (
        lambda x, y: abs(x.view(F32) / y.view(F32)).sqrt() * 3.0 - y.view(F32),
        lambda x, y: np.sqrt(abs(floats(x) / floats(y))) * 3 - floats(y),
    ),
    "conversions": (
        lambda x, y: (x.to(F64) * y.to(F64, signed=True)).to(F32) + x.to(F32),
        lambda x, y: (x.astype("f8") * y.view("i4")).astype("f4") + x.astype("f4"),
    ),
}


def lanewise_function(operation, source=U32):
    code = Function("x", "y", "out")
    x, y = (code.read(Address(name), source * LANES) for name in "xy")
    result = operation(x, y)
    code.write(Address("out"), result.view(result.type.as_bits * 1))
    code.finish(0)
    return code


def native(function, key, jit):
    signature = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)
    compiled = signature(jit.address(f"test {key}", lambda: function))
    return lambda *arrays: compiled(*(array.ctypes.data for array in arrays))


@pytest.mark.parametrize("name", CASES)
def test_operations(name):
    operation, expected_of = CASES[name]
    function = lanewise_function(operation)
    in_python = compile_to_python(function)
    for x, y in zip(X.reshape(-1, LANES), Y.reshape(-1, LANES), strict=True):
        with np.errstate(all="ignore"):
            expected = expected_of(x, y)
        outputs = np.zeros((2, LANES), expected.dtype)
        in_python(space(x.data), space(y.data), space(outputs[0].data))
        native(function, name, host_jit())(x, y, outputs[1])
        for actual in outputs:
            np.testing.assert_array_equal(actual, expected)
        folded = operation(constant(U32, x.tolist()), constant(U32, y.tolist()))
        np.testing.assert_array_equal(np.array(folded.detail, expected.dtype), expected)


@pytest.mark.parametrize("bare", [False, True])
def test_half_conversions_on_any_host(bare):
    if bare and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("only x86-64 has processors without half conversions")
    jit = Jit("x86-64", "") if bare else host_jit()
    widen = native(lanewise_function(lambda x, _: from_half(x), U16), "widen", jit)
    narrow = native(lanewise_function(lambda x, _: to_half(x.view(F32))), "narrow", jit)

    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    widened = np.zeros(2**16, np.float32)
    for source, target in zip(halves.reshape(-1, LANES), widened.reshape(-1, LANES), strict=True):
        widen(source, source, target)
    numbers = ~np.isnan(halves)
    assert np.isnan(widened[~numbers]).all()
    assert widened[numbers].tobytes() == halves[numbers].astype(np.float32).tobytes()

    # Every tie between neighbouring halves, and the floats on either side of it.
    steps = np.append(widened[:0x7C00], np.float32([65536]))
    ties = ((steps[1:] + steps[:-1]) / 2).view(np.uint32)
    inputs = np.concatenate([ties - 1, ties, ties + 1 | 1 << 31, X[~np.isnan(floats(X))][:32]])
    narrowed = np.zeros(len(inputs), np.float16)
    for source, target in zip(inputs.reshape(-1, LANES), narrowed.reshape(-1, LANES), strict=True):
        narrow(source, source, target)
    with np.errstate(over="ignore"):
        assert narrowed.tobytes() == floats(inputs).astype(np.float16).tobytes()


def test_a_value_has_no_truth_until_it_runs():
    with pytest.raises(TypeError, match="select"):
        bool(constant(U32, 1) == 1)
