"""Two jobs against one, on a long campaign, by the clock and with start-up included.

The aim: at least 1.7 times as fast, on a quiet machine with two cores or more.
Usage: python benchmarks/scale.py [CASES], where CASES is the number for each entry.
"""

import os
import subprocess
import sys
import time

CODELET = "multi-update"


def check(cases, jobs):
    options = ["--cases", str(cases), "--jobs", str(jobs), "--json"]
    command = [sys.executable, "-m", "ipusim", "check", CODELET, *options]
    start = time.perf_counter()
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, report


def main(cases=2000):
    check(300, jobs=1)  # fills the cache of compiled code
    (one, report), (two, same_report) = check(cases, jobs=1), check(cases, jobs=2)
    assert report == same_report
    print(f"{CODELET}, {cases:,} cases an entry, on {os.cpu_count()} cores")
    print(f"one job {one:.1f} s, two jobs {two:.1f} s: {one / two:.2f} times; the same report")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
