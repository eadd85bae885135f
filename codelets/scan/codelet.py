"""Inclusive and exclusive prefix add, max and min of seven types, in two levels on six workers."""

import itertools

import numpy as np

from ipusim import Codelet, Entry, Input, Output

TYPES = {
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "float": "float32",
    "double": "float64",
    "half": "float16",
}
WORKERS = 6


def flushed(x):
    """The tile takes a denormal float for zero. Halves and doubles keep theirs."""
    if x.dtype != np.float32:
        return x
    return np.where(abs(x) < np.finfo(x.dtype).smallest_normal, np.copysign(0, x), x)


def add(a, b):
    """One rounded addition. That of halves saturates, and makes a NaN of an infinity."""
    if a.dtype != np.float16:
        return flushed(a + b)
    return np.where(np.isinf(a) | np.isinf(b), np.nan, np.clip(a + b, -65504, 65504))


def running_sums(start, columns):
    """Down each column: `start`, and then the sum after each row."""
    return np.array(list(itertools.accumulate(columns, add, initial=start)))


def float_sums(x, exclusive):
    """The order of floating-point additions shows in the result, so this takes the codelet's."""
    zero = x.dtype.type(0.0 if exclusive else -0.0)
    share = -(-x.nbytes // (8 * WORKERS)) * 8 // x.itemsize
    shares = np.full((WORKERS, share), zero)
    shares.flat[: x.size] = x
    within = running_sums(np.full(WORKERS, zero), shares.T)
    before = running_sums(np.array(zero), within[-1])[:-1]
    return add(before, within[:-1] if exclusive else within[1:]).T.ravel()[: x.size]


def float_maxima(x):
    """NaNs are passed over, and +0 beats -0, which NumPy does not promise."""
    maxima = np.fmax.accumulate(x)
    positive = np.logical_or.accumulate((x == 0) & ~np.signbit(x))
    return np.where(maxima == 0, np.where(positive, 0.0, -0.0), maxima).astype(x.dtype)


def identity(operation, dtype):
    if operation == "add":
        return 0
    if dtype.kind == "f":
        return -np.inf if operation == "max" else np.inf
    return np.iinfo(dtype).min if operation == "max" else np.iinfo(dtype).max


def scan(x, operation, exclusive):
    x = flushed(x)
    if x.dtype.kind == "f" and operation == "add":
        return float_sums(x, exclusive)
    if exclusive:
        x = np.insert(x, 0, identity(operation, x.dtype))[:-1]
    if x.dtype.kind == "f":
        return float_maxima(x) if operation == "max" else -float_maxima(-x)
    step = {"add": np.add, "max": np.maximum, "min": np.minimum}[operation]
    return step.accumulate(x, dtype=x.dtype)


def elements(draw, dtype, n):
    if dtype.kind != "f":
        return draw.array(dtype, n)
    if draw.fp_control:  # exceptions are faults, so nothing may overflow
        return draw.array(dtype, n, -100, 100)
    # After an infinity or a NaN a scan has little more to show, so most cases have none.
    tiny = np.finfo(dtype).smallest_subnormal
    special = [np.inf, -np.inf, np.nan] if draw.chance(0.3) else [3 * tiny, -3 * tiny]
    return draw.array(dtype, n, special=special)


def entry(kind, operation, type_name):
    dtype = np.dtype(TYPES[type_name])
    state = {"x": Input(dtype, "SPAN", align=8), "y": Output(dtype, "ONE_PTR", align=8)}

    def generate(draw):
        # Around these lengths, a worker is left with nothing or shares grow by 8 bytes.
        edges = [words * 8 // dtype.itemsize + over for words in (5, 6, 12) for over in (-1, 0, 1)]
        x = elements(draw, dtype, draw.size("n", 0, 200, special=edges))
        # In random order, a running maximum soon stops changing.
        if operation != "add" and draw.chance(0.3):
            rising = np.argsort(x, kind="stable")  # np.sort may turn a quiet NaN into another kind
            x = x[rising if operation == "max" else rising[::-1]]
        return {"x": x}

    name = f"{kind}_{operation}_{type_name}"
    return Entry(
        f"scan_{name}",
        state,
        generate,
        lambda x: scan(x, operation, kind == "exclusive"),
        example={"x": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3]},
        name=name,
    )


codelet = Codelet(
    entry(kind, operation, type_name)
    for type_name in TYPES
    for operation in ("add", "max", "min")
    for kind in ("inclusive", "exclusive")
)
