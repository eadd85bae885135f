import numpy as np
import pytest

from ipusim import Input, Scalar, UsageError
from ipusim.vertex.elements import converted


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (65536, "uint16"),
        (-1, "uint32"),
        (2**64, "uint64"),
        (1.5, "int32"),
        (float("nan"), "int32"),
        (2, "bool"),
        (np.array([1, 300]), "uint8"),
        (np.array([2.0**63]), "int64"),
        (np.array([np.inf], np.float16), "int32"),
        (65520.0, "float16"),
        pytest.param(10**400, "float64", id="huge"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value, dtype):
    with pytest.raises(UsageError, match=f"n: .* does not fit in {dtype}"):
        converted(value, np.dtype(dtype), "n")


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([1, 2**64 - 1], "uint64", [1, 2**64 - 1]),
        (np.array([3.0, -4.0], np.float16), "int32", [3, -4]),
        (np.array([1, 2], ">i4"), "int32", [1, 2]),
        (np.array([-128], np.int8), "int64", [-128]),
        ([0.1, np.inf], "float16", [0.0999755859375, np.inf]),
        (True, "uint8", 1),
        ([], "int32", []),
    ],
)
def test_a_value_that_fits_is_kept(value, dtype, expected):
    array = converted(value, np.dtype(dtype), "n")
    assert (array.dtype, array.tolist()) == (dtype, expected)


@pytest.mark.parametrize("value", ["12", None, [[1], [2, 3]], np.array([1j])])
def test_only_numbers_are_values(value):
    with pytest.raises(UsageError, match="n must be a number or a rectangular array"):
        converted(value, np.dtype("int32"), "n")


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Scalar("float"), "needs its width, as in 'float32'"),
        (lambda: Scalar(int), "needs its width, as in 'int32'"),
        (lambda: Scalar("flaot32"), "not an element type"),
        (lambda: Scalar("complex64"), "not an element type"),
        (lambda: Scalar(None), "not an element type"),
        (lambda: Input("int32", "one_ptr"), "did you mean 'ONE_PTR'"),
        (lambda: Input("int32", "SPAN of DELTAN"), "there is no layout 'SPAN of DELTAN'"),
        (lambda: Input("int32", align=12), "power of two"),
    ],
)
def test_a_bad_declaration_says_why(declare, message):
    with pytest.raises(UsageError, match=message):
        declare()
