"""What each kind of floating-point instruction costs in a hot loop, against a bundled `fnop`.

python benchmarks/floating_point.py [MNEMONIC...]
"""

import sys
import time

import numpy as np

import ipusim

ROWS, PASSES = 4096, 1000
STOCHASTIC = 1 << 19

# Each bundle loads $a0:1 and stores $a4:5.
INSTRUCTIONS = [
    "fnop",
    "f16v4add $a4:5, $a0:1, $a2:3",
    "f16v4mul $a4:5, $a0:1, $a2:3",
    "f16v4max $a4:5, $a0:1, $a4:5",
    "f16v4cmplt $a4:5, $a0:1, $a2:3",
    "f16v4acc $a0:1",
    "f16v4cmac $a0:1, $a2:3",
    "f16v4mix $a4:5, $a0:1, $a2:3",
    "f16v2tanh $a4, $a0",
    "f32v2add $a4:5, $a0:1, $a2:3",
    "f32v2mul $a4:5, $a0:1, $a2:3",
    "f32v2max $a4:5, $a0:1, $a4:5",
    "f32v2mac $a0:1, $a2:3",
    "f32v2axpy $a4:5, $a0:1, $a2:3",
    "f32v2tof16 $a4, $a0:1",
    "f32exp $a4, $a0",
    "f16v4sisoamp $a4:5, $a0:1, $a2:3, TAMP_F16V4_E4_P0",
    "f16v4hihov4amp $a4:5, $a0:1, $a2:3, TAMP_F16V4_E4_P0",
    "f16v4sisoslic $a4:5, $a0:1, $a2:3, TSLIC_F16V4_1x4_W0",
    "f32sisov2amp $a4:5, $a0, $a2:3, TAMP_F32_E4_P0",
    "f8v8hihov4amp $a4:5, $a2:3, $a0:1, TAMP_F8V8_E4_P0",
    "urand64 $a4:5",
]

SOURCE = """
#include <arch/gc_tile_defines.h>
.supervisor
start:
    ld32 $m1, $m0, $mzero, 0
    put $CCCSLOAD, $m1
    .set column, 0
    .rept 64
    ld64putcs column
    .set column, column + 1
    .endr
    setzi $m1, work
    runall $m1, $m0, 0
    sync TEXCH_SYNCZONE_LOCAL
    br $lr
.worker
work:
    get $m0, $WSR
    and $m0, $m0, CSR_W_WSR__CTXTID_M1__MASK
    brnz $m0, 2f
    ld32 $m0, $mvertex_base, $mzero, 0
    ld32 $m1, $mvertex_base, $mzero, 1
    setzi $a0, 8
    uput $FP_CLR, $a0
    ld64 $a0:1, $m0, $mzero, 0
    ld64 $a2:3, $m0, $mzero, 1
    ld64 $a4:5, $m0, $mzero, 2
    uput $TAS, $a2
    uput $PRNG_SEED, $a2
    setzi $m4, ROWS
    setzi $m5, PASSES - 1
.align 8
1:  { tapack $m2:3, $m0, $mzero, $m1; fnop }
    { rpt $m4, 0; fnop }
    { ldst64pace $a0:1, $a4:5, $m2:3+=, $mzero, 0; INSTRUCTION }
    brnzdec $m5, 1b
2:  exitz $mzero
"""


def seconds_per_bundle(instruction, *, checks, fp_control=0):
    defines = {"INSTRUCTION": instruction, "ROWS": ROWS, "PASSES": PASSES}
    program = ipusim.assemble_text(SOURCE, arch="ipu21", defines=defines)
    tile = ipusim.Tile(program, checks=checks, fp_control=fp_control)
    # These bytes are ordinary numbers, as FP8, halves or floats.
    numbers = np.random.default_rng(0).integers(0x34, 0x3E, 8 * ROWS, np.uint8)
    x = tile.alloc(numbers)
    out = tile.alloc(numbers, apart_from=[x])
    state = tile.alloc(np.array([x.address, out.address], np.uint32))
    times = []
    for _ in range(4):
        began = time.process_time()
        tile.run("start", state)
        times.append(time.process_time() - began)
    return min(times) / (ROWS * PASSES)


def main(wanted):
    print(f"{'':16}{'M bundles/s':>12}{'times fnop':>12}{'with checks':>13}{'with ESR':>10}")
    for instruction in INSTRUCTIONS:
        mnemonic = instruction.split()[0]
        if wanted and mnemonic not in wanted:
            continue
        empty = seconds_per_bundle("fnop", checks=False)  # each time, as a machine's speed drifts
        plain = seconds_per_bundle(instruction, checks=False)
        checked = seconds_per_bundle(instruction, checks=True)
        noisy = seconds_per_bundle(instruction, checks=False, fp_control=STOCHASTIC)
        ratios = f"{plain / empty:12.1f}{checked / empty:13.1f}{noisy / empty:10.1f}"
        print(f"{mnemonic:16}{1e-6 / plain:12.0f}{ratios}")


if __name__ == "__main__":
    main(sys.argv[1:])
