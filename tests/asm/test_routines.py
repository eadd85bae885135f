"""The macros and the runtime routines, run on the tile."""

import functools
import itertools

import numpy as np
import pytest

import ipusim


@functools.cache
def vertex(body):
    return ipusim.assemble_text(
        f'#include "ipusim/macros.h.S"\nWORKER_FUNCTION f\n{body}\nexitz $mzero\nEND_FUNCTION f'
    )


def state_after(tile, values, entry="f"):
    state = tile.alloc(np.array(values, np.uint32))
    assert not tile.run(entry, state).findings
    return state.read().tolist()


def with_registers(body, engine="reference"):
    """A vertex whose state is $m0 to $m10, before and after `body`."""
    load = "".join(f"ld32 $m{n}, $mvertex_base, {n}\n" for n in range(11))
    return ipusim.Tile(vertex(f"{load}{body}\n{load.replace('ld32', 'st32')}"), engine=engine)


def call(tile, **given):
    before = [given.get(f"m{n}", 1000 + n) for n in range(11)]
    return before, state_after(tile, before)


@pytest.mark.parametrize("words", [[], [4], [2, 4, 4, 4, 6, 9], [3] * 5, list(range(0, 14, 2))])
def test_the_binary_searches(words):
    tile = with_registers("call $m11, lowerBinarySearch\ncall $m11, upperBinarySearch")
    address = tile.alloc(np.array(words, np.uint32)).address if words else 0
    for target in range(14):
        before, after = call(tile, m0=address, m1=len(words), m2=target)
        below = np.searchsorted(words, target)
        assert after[7] == below
        assert after[10] == (np.searchsorted(words, target, side="right") if below else 0)
        assert all(after[n] == before[n] for n in (0, 1, 2, 5, 8, 9))


def test_the_copy_at_every_alignment():
    tile = with_registers("call $lr, _Longmemcpy_entry")
    data = np.arange(100, 124, dtype=np.uint8)
    source = tile.alloc(data)
    for start, place, size in itertools.product(range(4), range(4), [0, 1, 4, 13]):
        expected = np.arange(24, dtype=np.uint8)
        target = tile.alloc(expected)
        call(tile, m0=source.address + start, m1=target.address + place, m8=size)
        expected[place : place + size] = data[start : start + size]
        assert target.read().tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("routine", "dtype", "stored"),
    [("__st8", np.uint8, 0xEF), ("__st16", np.uint16, 0xBEEF), ("__st16f", np.uint16, 0xF00D)],
)
def test_the_stores_of_less_than_a_word(routine, dtype, stored):
    tile = with_registers(f"setzi $a0, 0x7f00d\ncall $lr, {routine}")
    for index in range(4):
        expected = np.array([0x55, 0xAA, 0xFF, 0x11], dtype)
        target = tile.alloc(expected)
        call(tile, m0=target.address + index * expected.itemsize, m1=0xDEADBEEF)
        expected[index] = stored
        assert target.read().tolist() == expected.tolist()


def test_division_by_six_over_its_whole_range():
    """The loop keeps the quotient by counting, and gathers every difference from it in $m5."""
    loop = """
        1: DIVIDE_BY_SIX $m3, $m0, $m4
        xor $m3, $m3, $m1
        or $m5, $m5, $m3
        add $m0, $m0, 1
        brnzdec $m2, 2f
        setzi $m2, 5
        add $m1, $m1, 1
        2: brnzdec $m6, 1b
    """
    _, after = call(with_registers(loop, "native"), m0=0, m1=0, m2=5, m5=0, m6=196607)
    assert (after[0], after[1], after[5]) == (196608, 32768, 0)


@pytest.mark.parametrize("total", [0, 1, 5, 6, 7, 196602])
def test_a_supervisor_shares_work_among_the_workers(total):
    program = ipusim.assemble_text(f"""
        #include "ipusim/macros.h.S"
        WORKER_FUNCTION f
          WORKER_ID $m0
          setzi $m1, {total}
          WORKER_SHARE $m1, $m1, $m0, $m2
          stm32 $m1, $mvertex_base, $m0
          exitz $mzero
        END_FUNCTION f
        SUPERVISOR_FUNCTION boss
          RUN_WORKERS f, $m0, $m1
          br $lr
        END_FUNCTION boss
    """)
    shares = state_after(ipusim.Tile(program, engine="reference"), [99] * 6, entry="boss")
    assert shares == [len(range(worker, total, 6)) for worker in range(6)]


@pytest.mark.parametrize("padding", ["", "nop"])
def test_repeat_finds_its_own_alignment_and_length(padding):
    tile = with_registers(f"""
        {padding}
        REPEAT $m0
          {{ add $m1, $m1, 1; fnop }}
          {{ add $m1, $m1, 10; fnop }}
        END_REPEAT
        REPEAT 2
          {{ add $m1, $m1, 100; fnop }}
        END_REPEAT
    """)
    assert [call(tile, m0=count, m1=0)[1][1] for count in (0, 3)] == [200, 233]


def test_the_accumulators_are_zeroed():
    tile = with_registers("ZERO_ACCUMULATORS $a0\nf32v2gina $a0:1, $azeros, 0\nmov $m0, $a1")
    assert call(tile)[1][0] == 0
