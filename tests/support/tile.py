"""Running a few lines of assembly on both engines, which must agree."""

import attrs
import numpy as np
import pytest

from ipusim import Tile, TileFault, assemble_text

PRELUDE = '#include "ipusim/macros.h.S"\n'


@attrs.frozen
class Outcome:
    tile: Tile
    result: object
    buffers: dict

    def __getitem__(self, name):
        """A buffer's contents, or a register of worker 0."""
        if name in self.buffers:
            return self.buffers[name].read()
        return self.tile.contexts[0].register(name)[0]

    @property
    def kinds(self):
        return [finding.kind for finding in self.result.findings]


def worker(body, arch="ipu2"):
    """A program whose line numbers are those of `body`, plus two."""
    return assemble_text(f"{PRELUDE}WORKER_FUNCTION main\n{body}\nexitz $mzero", arch=arch)


def supervisor(body, work="", arch="ipu2"):
    """`work` is the worker function of that name."""
    text = f"{PRELUDE}SUPERVISOR_FUNCTION main\n{body}\nbr $lr\n"
    return assemble_text(f"{text}WORKER_FUNCTION work\n{work}\nexitz $mzero", arch=arch)


def load(program, engine="native", options=None, **arrays):
    """A tile, its state and its buffers. An array may come with the keywords of `alloc`."""
    tile, buffers = Tile(program, engine, **options or {}), {}
    for name, given in arrays.items():
        array, keywords = given if isinstance(given, tuple) else (given, {})
        buffers[name] = tile.alloc(array, name=name, **keywords)
    state = tile.alloc(np.array([b.address for b in buffers.values()], np.uint32), name="state")
    return tile, state, buffers


def visible_state(tile):
    arch = tile.program.arch
    names = [f"{file}{number}" for file in "ma" for number in range(16)]
    csrs = ["PC", "FP_STS", "FP_CTL", "TAS", "PRNG_0_0", "PRNG_1_1", "REPEAT_COUNT", "SSR"]
    contexts = [
        ([c.register(n) for n in names], c.accumulators(), [c.csr(n) for n in csrs])
        for c in tile.contexts
    ]
    return contexts, tile.read(arch.base, arch.size), tile.undefined(arch.base, arch.size)


def run(program, workers=1, options=None, racy=False, **arrays):
    """The state holds the address of each array in turn."""
    program = worker(program) if isinstance(program, str) else program
    outcomes = []
    for engine in ("reference", "native"):
        tile, state, buffers = load(program, engine, options, **arrays)
        outcomes.append(Outcome(tile, tile.run("main", state, workers, 10**6), buffers))
    reference, native = outcomes
    assert native.kinds == reference.kinds
    if not racy:
        assert native.result == reference.result
        assert visible_state(native.tile) == visible_state(reference.tile)
    return native


def fault(program, workers=1, options=None, max_cycles=10**5, **arrays):
    program = worker(program) if isinstance(program, str) else program
    faults = []
    for engine in ("reference", "native"):
        tile, state, _ = load(program, engine, options, **arrays)
        with pytest.raises(TileFault) as raised:
            tile.run("main", state, workers, max_cycles)
        faults.append(raised.value)
    assert (str(faults[0]), faults[0].findings) == (str(faults[1]), faults[1].findings)
    return faults[0]


def words(*values):
    return np.array([value % 2**32 for value in values], np.uint32)
