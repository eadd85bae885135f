"""A range test that lets the index one past the last row through."""

import numpy as np

from ipusim import Codelet, Entry, InOut, Input

STATE = {"indices": Input("uint32"), "counts": InOut("uint32")}


def generate(draw):
    rows = draw.size("rows", 1, 50)
    indices = draw.array("uint32", draw.size("n", 0, 50), 0, 2 * rows)
    return {"indices": indices, "counts": np.zeros(rows)}


def reference(indices, counts):
    return counts + np.bincount(indices[indices < len(counts)], minlength=len(counts))


codelet = Codelet(Entry("tally", STATE, generate, reference))
