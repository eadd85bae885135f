"""The scan's software addition of doubles, bit for bit against the host's."""

import itertools

import numpy as np
import pytest

import ipusim
from ipusim.files import bundled

PAIRS = 15_000  # to a run

# Adds each pair's second number to its first. It keeps its own state in the registers that the
# routine promises to leave alone.
DRIVER = """
#include "add_doubles.S"
WORKER_FUNCTION add_pairs
  ld32 $m0, $mvertex_base, 0
  ld32 $m1, $mvertex_base, 1
  setzi $m2, 8
  setzi $m3, 16
1:
  ld32 $m4, $m0, 0
  ld32 $m5, $m0, 1
  ld32 $m6, $m0, $m2, 0
  ld32 $m7, $m0, $m2, 1
  call $lr, add_doubles
  st32 $m4, $m0, 0
  st32 $m5, $m0, 1
  add $m0, $m0, $m3
  brnzdec $m1, 1b
  exitz $mzero
"""


@pytest.fixture(scope="module")
def program():
    return ipusim.assemble_text(DRIVER, include=[bundled("codelets") / "scan"])


def assert_sums_are_right(program, x, y):
    tile = ipusim.Tile(program)
    pairs = tile.alloc(np.stack([x, y], axis=1))
    state = tile.alloc(np.array([pairs.address, len(x) - 1], np.uint32))
    assert tile.run("add_pairs", state).findings == ()
    got = pairs.read()[:, 0]
    with np.errstate(all="ignore"):
        wanted = x + y
    is_quiet_nan = got.view("u8") >> 51 & 0xFFF == 0xFFF
    right = np.where(np.isnan(wanted), is_quiet_nan, got.view("u8") == wanted.view("u8"))
    wrong = [(x[i].hex(), y[i].hex(), got[i].hex()) for i in np.flatnonzero(~right)[:5]]
    assert not wrong


def doubles(random, exponents):
    """Of either sign, with fractions made of long runs: those carry, borrow, cancel and tie."""
    count = len(exponents)
    runs = [(1 << random.integers(0, 53, count)) - 1 for _ in range(3)]
    noise = random.integers(0, 1 << 52, count) * (random.random(count) < 0.3)
    fractions = runs[0] ^ runs[1] ^ runs[2] * random.integers(0, 2, count) ^ noise
    bits = random.integers(0, 2, count) << 63 | np.clip(exponents, 0, 2046) << 52 | fractions
    return bits.view("f8")


def test_every_pair_of_special_numbers(program):
    exponents = [0, 1, 2, 53, 54, 1023, 1992, 1993, 2045, 2046, 2047]
    fractions = [0, 1, 1 << 32, 1 << 51, (1 << 52) - 1]
    fields = itertools.product([0, 1], exponents, fractions)
    numbers = np.array([s << 63 | e << 52 | f for s, e, f in fields], "u8").view("f8")
    assert_sums_are_right(program, np.repeat(numbers, len(numbers)), np.tile(numbers, len(numbers)))


@pytest.mark.parametrize("apart", [1, 70], ids=["cancelling", "every shift"])
@pytest.mark.parametrize(
    "exponents", [(-3, 60), (1, 2046), (2040, 2050)], ids=["denormal", "any", "overflowing"]
)
def test_numbers_near_enough_to_affect_each_other(program, exponents, apart):
    random = np.random.default_rng(apart)
    for _ in range(10):
        first = random.integers(*exponents, PAIRS)
        second = first + random.integers(-apart, apart + 1, PAIRS)
        assert_sums_are_right(program, doubles(random, first), doubles(random, second))


def test_any_bits(program):
    x, y = np.random.default_rng(0).integers(0, 1 << 64, (2, PAIRS), "u8").view("f8")
    assert_sums_are_right(program, x, y)
