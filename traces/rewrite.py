"""Rewrite the golden traces, which the tests compare: python traces/rewrite.py

Do so after a deliberate change to a codelet, the timing model or the text form, and read the diff.
"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent

# By codelet: options that keep its trace short enough to read.
OPTIONS = {
    "multi-update": ["--worker", "1"],
    "paired-rows": ["--worker", "0", "--cycles", ":900"],
    "reduce": [],
    "scan": ["--entry", "exclusive_add_float", "--worker", "0,3,supervisor"],
    "sum": [],
}

if __name__ == "__main__":
    for name, options in OPTIONS.items():
        output = f"traces/{name}.trace"
        command = [sys.executable, "-m", "ipusim", "trace", name, *options, "-o", output]
        subprocess.run(command, cwd=FOLDER.parent, check=True)
        print(f"wrote {output}")
