"""Bundles a second on the native engine, beside Unicorn doing the same work in AArch64.

Each ipusim figure is one run in a new process with an empty cache, so it includes all compiling.
Both simulators' results are checked against NumPy. Needs llvm-mc, to assemble for Unicorn.
Usage: python benchmarks/throughput.py [WORKLOAD...]
"""

import concurrent.futures
import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const

import ipusim

SOURCES = Path(__file__).parent / "workloads"
REAL_TILE = 1330e6  # bundles a second on a Mk2
WORKERS = 6


@attrs.frozen
class Workload:
    count: int  # for each worker
    passes: int  # for ipusim; Unicorn makes fewer, in proportion to its speed
    first: np.ndarray
    second: np.ndarray
    out: np.ndarray
    expected: Callable[[int], np.ndarray]  # after so many passes
    unicorn_passes: int = 0
    unicorn_second: np.ndarray | None = None
    tile_view: Callable[[np.ndarray], np.ndarray] = np.ravel
    unicorn_view: Callable[[np.ndarray], np.ndarray] = np.ravel


def update(draw):
    start, x = draw.normal(size=(2, WORKERS * 2048)).astype(np.float16)
    scales = np.float16([1, 0.01])

    def expected(passes):
        out, step = start, x.astype(np.float32) * scales[1].astype(np.float32)
        for _ in range(passes):
            before, out = out, (out.astype(np.float32) + step).astype(np.float16)
            if (out == before).all():
                break
        return out

    return Workload(1024, 160_000, x, scales, start, expected, unicorn_passes=2000)


def collatz(draw):
    starts = draw.integers(2, 100_000, WORKERS * 1000).astype(np.uint32)
    values, steps = starts.astype(np.int64), np.zeros_like(starts)
    while (going := values != 1).any():
        values = np.where(going, np.where(values % 2, 3 * values + 1, values // 2), 1)
        steps += going
    return Workload(1000, 600, starts, starts[:1], 0 * steps, lambda _: steps, unicorn_passes=300)


def float_sum(draw):
    x = draw.normal(size=(WORKERS, 2000, 2)).astype(np.float32)
    sums = np.add.accumulate(x, axis=1)[:, -1].ravel()
    return Workload(2000, 100_000, x, sums, 0 * sums, lambda _: sums, unicorn_passes=10_000)


def ragged_sum(draw):
    lengths = draw.integers(1, 9, WORKERS * 1000)
    starts = np.cumsum(lengths) - lengths
    x = draw.integers(-99, 99, lengths.sum()).astype(np.float32)
    table, sums = (4 * starts | lengths << 18).astype(np.uint32), np.add.reduceat(x, starts)
    return Workload(1000, 15_000, table, x, 0 * sums, lambda _: sums, unicorn_passes=3000)


def matrix_product(draw):
    rows, lag = 256, 20
    x = draw.integers(-4, 5, (WORKERS, rows, 16)).astype(np.float16)
    weights = draw.integers(-4, 5, (16, 16)).astype(np.float16)
    product = (x.astype(np.float32) @ weights.astype(np.float32)).reshape(WORKERS, -1)
    # Units 0 to 7 make outputs 0, 1, 4, 5 and so on, and units 8 to 15 the others.
    by_unit = weights.T.reshape(4, 2, 2, 16).transpose(1, 0, 2, 3).copy()
    return Workload(
        rows,
        25_000,
        np.append(x, np.zeros(4, np.float16)),  # the last load reads ahead
        by_unit,
        np.zeros_like(x),
        lambda _: product[:, :-lag].ravel(),
        unicorn_passes=500,
        unicorn_second=weights.astype(np.float32),
        tile_view=lambda out: out.reshape(WORKERS, -1)[:, lag:].ravel(),
        unicorn_view=lambda out: out.reshape(WORKERS, -1)[:, :-lag].ravel(),
    )


def relaunch(draw):
    x = draw.integers(0, 100, WORKERS * 16).astype(np.uint32)
    return Workload(16, 1_500_000, x, x[:1], 0 * x, lambda passes: x * passes)


WORKLOADS = {
    make.__name__: make
    for make in (update, collatz, float_sum, ragged_sum, matrix_product, relaunch)
}


def workload(name):
    return WORKLOADS[name](np.random.default_rng(0))


def on_ipusim(name, checks):
    """Seconds and bundles for each pass."""
    work, program = workload(name), ipusim.assemble(SOURCES / "ipu.S")
    start = time.process_time()
    tile = ipusim.Tile(program, checks=checks)
    inputs = [tile.alloc(array, access="in") for array in (work.first, work.second)]
    out = tile.alloc(work.out, apart_from=inputs)
    fields = [work.passes, work.count, *(buffer.address for buffer in (*inputs, out))]
    result = tile.run(name, tile.alloc(np.uint32(fields)), WORKERS, max_cycles=10**12)
    seconds = time.process_time() - start
    assert not result.findings, result.findings
    np.testing.assert_array_equal(work.tile_view(out.read()), work.expected(work.passes))
    return seconds / work.passes, result.issues / work.passes


def cold(*arguments):
    with tempfile.TemporaryDirectory() as os.environ["IPUSIM_CACHE"]:
        context = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(1, context) as process:
            return process.submit(on_ipusim, *arguments).result()


def on_unicorn(name):
    """Seconds for each pass."""
    work = workload(name)
    command = ["llvm-mc", "--triple=aarch64", "--filetype=obj", SOURCES / "aarch64.s"]
    elf = ELFFile(io.BytesIO(subprocess.run(command, check=True, capture_output=True).stdout))
    (entry,) = elf.get_section_by_name(".symtab").get_symbol_by_name(name)
    second = work.second if work.unicorn_second is None else work.unicorn_second
    code, stop, addresses = 0x10000, 0x20000, (0x100000, 0x200000, 0x300000)

    start = time.process_time()
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    machine.mem_map(code, 0x20000, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
    machine.mem_map(addresses[0], 0x300000, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
    machine.mem_write(code, elf.get_section_by_name(".text").data())
    for address, array in zip(addresses, (work.first, second, work.out), strict=True):
        machine.mem_write(address, array.tobytes())
    for number, value in enumerate((work.unicorn_passes, WORKERS * work.count, *addresses)):
        machine.reg_write(arm64_const.UC_ARM64_REG_X0 + number, value)
    machine.reg_write(arm64_const.UC_ARM64_REG_LR, stop)
    machine.emu_start(code + entry["st_value"], stop)
    seconds = time.process_time() - start

    out = np.frombuffer(machine.mem_read(addresses[2], work.out.nbytes), work.out.dtype)
    np.testing.assert_array_equal(work.unicorn_view(out), work.expected(work.unicorn_passes))
    return seconds / work.unicorn_passes


def main(names):
    columns = ("bundles", "M/s", "of a tile", "Unicorn M/s", "times Unicorn")
    print(f"{'workload':16}{'checks':7}", *(f"{column:>13}" for column in columns))
    for name in names:
        work = workload(name)
        rival = on_unicorn(name) if work.unicorn_passes else None
        for checks in (False, True):
            seconds, bundles = cold(name, checks)
            rate = bundles / seconds
            cells = [f"{bundles * work.passes:.1e}", f"{rate / 1e6:.0f}", f"{rate / REAL_TILE:.0%}"]
            cells += [f"{bundles / rival / 1e6:.1f}", f"{rival / seconds:.1f}"] if rival else []
            print(f"{name:16}{'on' if checks else 'off':7}", *(f"{cell:>13}" for cell in cells))


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
