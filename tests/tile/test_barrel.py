"""Generated supervisor programs, against the rules of docs/timing.md followed cycle by cycle."""

import random

import attrs
import pytest

from tests.support.tile import run, supervisor

WORKERS = range(6)
WORK_SLOTS = 9  # of `work`, when its loop is not repeated


@attrs.frozen
class Step:
    text: str
    cycles: int = 1
    reads: int | None = None
    writes: int | None = None


ENTRY = Step("setzi $m8, work", writes=8)
RUN = Step("run $m8, $mzero, 0", 7, reads=8)
RUNALL = Step("runall $m8, $mzero, 0", 7, reads=8)
SYNC = Step("sync TEXCH_SYNCZONE_LOCAL", 7)
RETURN = Step("br $lr", 6)


def draw_steps(rng):
    steps, quiet = [ENTRY], True
    for _ in range(60):
        d, x = rng.choices(range(1, 4), k=2)
        step = rng.choice(
            [
                *[Step(f"add $m{d}, $m{x}, 1", reads=x, writes=d), Step("nop")] * 3,
                Step("bri 1f\n1:", 6),
                Step(f"get $m{d}, $FP_ICTL", 7, writes=d),
                RUN,
                RUNALL if quiet else SYNC,
            ]
        )
        quiet = step is SYNC or (quiet and step not in (RUN, RUNALL))
        steps.append(step)
    return [*steps, RETURN]


def work(repeats):
    """Each worker finds its own count in a nibble."""
    counts = sum(count << 4 * worker for worker, count in enumerate(repeats))
    return f"""get $m0, $WSR
        ldconst $m1, {1 << 30 | counts}
        shl $m0, $m0, 2
        shr $m1, $m1, $m0
        and $m1, $m1, 15
        1: brnzdec $m1, 1b"""


def count_cycles(steps, repeats):
    exits, ready, cycle = [-6] * 6, {}, 0
    for step in steps:
        while cycle <= (max(exits) if step is SYNC else exits[cycle % 6]):
            cycle += 1
        if step.reads and ready.get(step.reads, 0) > cycle:
            cycle += 6
        ready[step.writes] = cycle + 6
        free = [worker for worker in WORKERS if exits[worker] + 6 <= cycle]
        for worker in {RUN: free[:1], RUNALL: WORKERS}.get(step, []):
            start = next(c for c in range(cycle + 6, cycle + 12) if c % 6 == worker)
            exits[worker] = start + 6 * (WORK_SLOTS + repeats[worker] - 1)
        cycle += step.cycles
    return max(cycle, max(exits) + 6)


@pytest.mark.parametrize("seed", range(20))
def test_both_engines_keep_the_time_of_the_barrel(seed):
    rng = random.Random(seed)
    steps, repeats = draw_steps(rng), rng.choices([0, 0, 1, 2, 3, 9], k=6)
    program = supervisor("\n".join(step.text for step in steps), work(repeats))
    assert run(program).result.cycles == count_cycles(steps, repeats)
