"""The IPU's floating point in NumPy doubles, sharing nothing with the simulator.

Operands and results are arrays of bits, a row to an instruction. Flags are an array of rows.
"""

import functools
import itertools

import numpy as np

from tests.support.fpu import ESR, INV, NANOO, OFLO, SEED

H, F = np.uint16, np.uint32
NAN = {H: 0x7ECE, F: 0x7FD9C07E}
FLOAT_TYPE = {H: np.float16, F: np.float32}

# Zeros, denormals, the ends of the normal range, neighbours of ties, infinity, and both NaNs.
_EDGES = {
    H: "0 1 2 3ff 400 401 1000 3800 3bff 3c00 3c01 4c00 5c00 7800 7bfe 7bff 7c00 7c01 7e00 7fff",
    F: "0 1 7fffff 800000 800001 c00000 c800000 d000000 d800000 1f800000 20000000 33800000 "
    "3f000000 3f7fffff 3f800000 3f800001 5f800000 73000000 7f7fffff 7f800000 7f800001 7fc00000",
}


def edges(kind):
    positive = np.array([int(word, 16) for word in _EDGES[kind].split()], kind)
    return np.concatenate([positive, positive | kind(1 << (8 * kind().itemsize - 1))])


def ordinary(kind, shape, rng):
    return (rng.normal(size=shape) * 4).astype(FLOAT_TYPE[kind]).view(kind)


def operands(*sources, count=1500):
    """An array for each source, given as (kind, lanes), with the rows in random order.

    Some rows are ordinary numbers, and some random bits. In the rest one lane holds edge values,
    so that its flags are the row's: every combination of them, or a sample if there are too many.
    """
    rng = np.random.default_rng(1)
    choices = [edges(kind) for kind, _ in sources]
    if len(sources) <= 2:
        special = np.array(list(itertools.product(*choices)) * (8 if len(sources) == 1 else 1)).T
    else:
        special = [rng.choice(values, 6 * count) for values in choices]
    unusual = len(special[0])
    lane, order = rng.integers(8, size=unusual), rng.permutation(unusual + 2 * count)
    arrays = []
    for (kind, lanes), values in zip(sources, special, strict=True):
        array = ordinary(kind, (len(order), lanes), rng)
        array[np.arange(unusual), lane % lanes] = values
        array[-count:] = rng.integers(np.iinfo(kind).max, size=(count, lanes), endpoint=True)
        arrays.append(array[order])
    return arrays


def numbers(bits):
    """Bits as doubles, with float denormals flushed."""
    values = bits.view(FLOAT_TYPE[bits.dtype.type]).astype(np.float64)
    return np.where(abs(values) < 2.0**-126, np.copysign(0, values), values)


def arithmetic_operand(bits):
    """As `numbers`, with a half infinity as a NaN."""
    values = numbers(bits)
    return np.where(np.isinf(values) & (bits.dtype == H), np.nan, values)


def signalling(bits):
    quiet = 1 << (np.finfo(FLOAT_TYPE[bits.dtype.type]).nmant - 1)
    return np.isnan(numbers(bits)) & (bits & quiet == 0)


def refused(bits):
    """The lanes for which arithmetic raises INV."""
    return signalling(bits) | (np.isinf(numbers(bits)) & (bits.dtype == H))


def flag(bit, *conditions):
    return bit * np.any([lanes.reshape(len(lanes), -1).any(axis=1) for lanes in conditions], axis=0)


def as_bits(values, kind=F):
    """Doubles rounded to nearest even, with float denormals flushed and one NaN."""
    rounded = numbers(values.astype(FLOAT_TYPE[kind]).view(kind))
    return np.where(np.isnan(values), kind(NAN[kind]), rounded.astype(FLOAT_TYPE[kind]).view(kind))


def single(values):
    return numbers(as_bits(values))


def round_with_noise(values, noise, precision, smallest_step, source_precision):
    """Add a random fraction of a step to each magnitude, and round it down."""
    power = np.frexp(values)[1]
    step = np.maximum(2.0 ** (power - precision), smallest_step)
    levels = step / 2.0 ** (power - source_precision)
    rounded = np.floor(abs(values) / step + noise % levels / levels) * step
    return np.copysign(np.where(abs(values) < smallest_step / 2, 0, rounded), values)


def as_halves(values, control):
    """The halves that a run of rows makes of doubles, and the flags of any overflow."""
    finite = np.isfinite(values)
    if control & ESR:
        first, second = draws(len(values))
        lanes = values.shape[1]
        noise = first.view(H)[:, :lanes] + 65536.0 * second.view(np.uint8)[:, :lanes]
        values = round_with_noise(single(values), noise, 11, 2.0**-24, 24)
    overflow = finite & np.isinf(values.astype(np.float16))
    saturated = np.nan if control & NANOO else np.copysign(65504, values)
    values = np.where(overflow, saturated, np.where(finite, values, np.nan))
    return as_bits(values, H), flag(OFLO | (INV if control & NANOO else 0), overflow)


def step(s0, s1):
    """One step of xoroshiro128 with the constants 55, 14 and 36."""
    s1 ^= s0
    return _rotate(s0, 55) ^ s1 ^ (s1 << 14) % 2**64, _rotate(s1, 36)


def _rotate(word, count):
    digits = f"{word:064b}"
    return int(digits[count:] + digits[:count], 2)


@functools.cache
def draws(count):
    """The two 64-bit outputs that each of `count` instructions takes, as two columns."""
    state, outputs = SEED, []
    for _ in range(2 * count):
        carries = state[0] & state[1]
        outputs.append(state[0] ^ state[1] ^ (_rotate(carries, 1) | _rotate(carries, 2)))
        state = step(*state)
    return tuple(np.array(outputs[first::2], np.uint64)[:, None] for first in (0, 1))
