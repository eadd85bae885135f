"""How long a command takes with a warm cache, beside importing the libraries that a run needs.

The aims: `run multi-update` at most 3 times that import, and `--help` less than it.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
ROUNDS = 9
COMMANDS = {
    "import numpy, rich, llvmlite": ["-c", "import numpy, rich.console, llvmlite.binding"],
    "ipusim --help": ["-m", "ipusim", "--help"],
    "ipusim run sum": ["-m", "ipusim", "run", "sum"],
    "ipusim run multi-update": ["-m", "ipusim", "run", "multi-update"],
}


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments, environment):
    """Seconds of wall time and of CPU time."""
    wall, cpu = time.perf_counter(), cpu_of_children()
    subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - wall, cpu_of_children() - cpu


def main():
    with tempfile.TemporaryDirectory() as cache:
        # ipusim keeps BLAS to one thread, so the import that it is measured against does too.
        environment = os.environ | {"IPUSIM_CACHE": cache, "OPENBLAS_NUM_THREADS": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        cold, *warm = (
            {name: measure(arguments, environment) for name, arguments in COMMANDS.items()}
            for _ in range(1 + ROUNDS)
        )
    best = {name: [min(run[name][i] for run in warm) for i in (0, 1)] for name in COMMANDS}
    base_wall, base_cpu = next(iter(best.values()))
    print(f"{f'best of {ROUNDS}':30}     wall  ratio      CPU  ratio     cold")
    for name, (wall, cpu) in best.items():
        print(
            f"{name:30} {wall:6.3f} s {wall / base_wall:6.2f} "
            f"{cpu:6.3f} s {cpu / base_cpu:6.2f} {cold[name][0]:6.2f} s"
        )


if __name__ == "__main__":
    main()
