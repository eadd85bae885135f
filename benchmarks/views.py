"""What `profile` and `trace` cost beside a plain run, and whether a long trace's memory is flat.

Usage: python benchmarks/views.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Six workers, each with ROUNDS times 4,000 passes of three bundles.
SOURCE = """\
.worker
.align 8
kernel:
    setzi $m1, ROUNDS - 1
    zero $a0:1
1:  { rpt 4000, 2; fnop }
    { st64 $a0:1, $mworker_base, $mzero, 0; fnop }
    { ld64 $a2:3, $mworker_base, $mzero, 0; fnop }
    { nop; f32v2add $a0:1, $a0:1, $a2:3 }
    brnzdec $m1, 1b
    exitz $mzero
"""
ROUNDS = 1000
LATE = ROUNDS * 4000 * 3 * 6 - 100


def measure(source, command, *options):
    """CPU seconds, and MiB at the peak."""
    target = [source, "--entry", "kernel", "--workers", "6", f"-DROUNDS={ROUNDS}"]
    words = [sys.executable, "-m", "ipusim", command, *target, *options]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.S")
        source.write_text(SOURCE)
        calls = [
            ["run"],
            ["profile"],
            ["trace", "--cycles", f"{LATE}:"],
            ["trace", "--no-fold", "--cycles", ":20000"],
            ["trace", "--no-fold", "--cycles", ":200000"],
        ]
        for call in calls[:3]:
            measure(source, *call)  # fills the cache of compiled code
        results = [measure(source, *call) for call in calls]
    for call, (seconds, memory) in zip(calls, results, strict=True):
        ratio = seconds / results[0][0]
        print(f"{' '.join(call):36}{seconds:6.1f} s {ratio:6.1f} times run {memory:6.0f} MiB")


if __name__ == "__main__":
    main()
