"""Run a few instructions over rows of register values, on a real tile."""

import functools
from unittest import mock

import attrs
import numpy as np

import ipusim
from ipusim.tile.engines import native

INV, DIV0, OFLO = 1, 2, 4
ESR, NANOO = 1 << 19, 1 << 20
MODES = [0, NANOO, ESR, ESR | NANOO]
SEED = (0x0916DF851E2AEE44, 0x9ADE0F09FFCA1BC4)

_BYTES_AT_ONCE = 300_000
_REFERENCE_ROWS = 40
_PRNG = ["PRNG_0_0", "PRNG_0_1", "PRNG_1_0", "PRNG_1_1"]


def _each(template, items):
    return "\n".join(template.format(item, i=i) for i, item in enumerate(items))


# The state is the generator's four words, then $FP_CTL and the rows' address, number and size.
# A row is $a0 to $a7, then any words for the body to reach through $m0, then the flags.
_LOOP = f"""
.worker
.globl rows
rows:
{_each("ld32 $a0, $mvertex_base, $mzero, {i}; uput ${}, $a0", [*_PRNG, "FP_CTL"])}
    setzi $a0, 8
    uput $FP_CLR, $a0
{_each("ld32 $m{}, $mvertex_base, $mzero, 5 + {i}", range(3))}
1:
{_each("ld64 $a{}, $m0, $mzero, {i}", ["0:1", "2:3", "4:5", "6:7"])}
{{body}}
{_each("st64 $a{}, $m0, $mzero, {i}", ["0:1", "2:3", "4:5", "6:7"])}
    uget $a0, $FP_STS
    uput $FP_CLR, $a0
    st32step $a0, $m0, $m2+=, 0
    add $m0, $m0, $m2
    add $m0, $m0, 8
    brnzdec $m1, 1b
{_each("uget $a0, ${}; st32 $a0, $mvertex_base, $mzero, {i}", _PRNG)}
    exitz $mzero
"""

# A supervisor that loads the weights and their format, and then runs the loop on one worker.
_WEIGHT_LOADER = f"""
.supervisor
.globl weights_then_rows
weights_then_rows:
    ld32 $m1, $m0, $mzero, 8
    put $CCCSLOAD, $m1
{_each("ld64putcs {}", range(64))}
    ld32 $m1, $m0, $mzero, 9
    put $FP_INFMT, $m1
    setzi $m1, TMEM_REGION0_BASE_ADDR
    sub $m0, $m0, $m1
    setzi $m1, rows
    run $m1, $m0, 0
    sync TEXCH_SYNCZONE_LOCAL
    br $lr
"""


@attrs.frozen
class Outcome:
    words: np.ndarray  # the rows as they were left
    flags: np.ndarray  # $FP_STS, which is cleared between rows
    generator: tuple[int, int]

    def lanes(self, first, count, dtype=np.uint32):
        """`count` lanes of each row, from word `first` on."""
        return np.ascontiguousarray(self.words[:, first:]).view(dtype)[:, :count]


@functools.cache
def _program(body, arch, with_weights, stochastic):
    """A program's hot loop is compiled for one kind of rounding, so each kind has its own."""
    source = _LOOP.replace("{body}", body) + (_WEIGHT_LOADER if with_weights else "")
    return ipusim.assemble_text("#include <arch/gc_tile_defines.h>\n" + source, arch=arch)


def registers(first, words):
    """The name of one, two or four a registers."""
    return f"$a{first}" if words == 1 else f"$a{first}:{first + words - 1}"


def rows_of(width=8, **columns):
    """Rows of `width` words. `a2=array` puts the bytes of each row of an array from word 2 on."""
    rows = np.zeros((len(next(iter(columns.values()))), 4 * width), np.uint8)
    for name, array in columns.items():
        octets = np.ascontiguousarray(array).view(np.uint8).reshape(len(rows), -1)
        rows[:, 4 * int(name[1:]) :][:, : octets.shape[1]] = octets
    return rows.view(np.uint32)


# The native engine compiles the loop part of the way through, so that both of its tiers are tested.
@mock.patch.object(native, "HOT", 256)
def run(
    body,
    rows,
    control=0,
    *,
    engine="native",
    arch="ipu21",
    weights=None,
    weight_format=0,
    seed=SEED,
):
    tile = ipusim.Tile(
        _program(body, arch, weights is not None, control & ESR), engine=engine, checks=False
    )
    entry, weight_address = "rows", 0
    if weights is not None:
        entry, weight_address = "weights_then_rows", tile.alloc(weights).address
    table = np.pad(rows, ((0, 0), (0, 2)))
    chunk = min(len(table), _BYTES_AT_ONCE // table[0].nbytes)
    buffer, state = tile.alloc(table[:chunk]), tile.alloc(np.zeros(10, np.uint32))
    generator = np.array(seed, np.uint64)
    for start in range(0, len(table), chunk):
        part = table[start : start + chunk]
        tile.write(buffer.address, part.tobytes())
        loop = [
            control,
            buffer.address,
            len(part) - 1,
            rows[0].nbytes,
            weight_address,
            weight_format,
        ]
        state.write(np.array([*generator.view(np.uint32), *loop], np.uint32))
        tile.run(entry, state)
        part[:] = buffer.read()[: len(part)]
        generator = state.read()[:4].view(np.uint64)
    return Outcome(table[:, :-2], table[:, -2], tuple(map(int, generator)))


def check(body, rows, expected, flags=0, control=0, *, at=0, **options):
    """Expect lanes from word `at` on, and flags: of all rows natively, and a few by reference."""
    flags = np.broadcast_to(flags, len(rows))
    for engine, count in (("native", len(rows)), ("reference", _REFERENCE_ROWS)):
        outcome = run(body, rows[:count], control, engine=engine, **options)
        actual = outcome.lanes(at, expected.shape[1], expected.dtype)
        wrong = (actual != expected[:count]).any(axis=1) | (outcome.flags != flags[:count])
        for row in np.flatnonzero(wrong)[:1]:
            with np.printoptions(formatter={"int": hex}):
                raise AssertionError(
                    f"{body} on the {engine} engine with $FP_CTL {control:#x}: {wrong.sum()} rows "
                    f"are wrong. {rows[row]} gave {actual[row]} with flags {outcome.flags[row]}, "
                    f"not {expected[row]} with flags {flags[row]}"
                )
