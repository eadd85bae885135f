"""Leftover registers and accumulators, in lanes and results that are thrown away."""

from ipusim import Codelet, Entry, InOut, Input

STATE = {"x": InOut("float16", "ONE_PTR", align=4), "y": Input("float16", "ONE_PTR", align=4)}


def generate(draw):
    return {name: draw.array("float16", 2, -1000, 1000) for name in STATE}


codelet = Codelet(
    [Entry(symbol, STATE, generate, lambda x, y: x + y) for symbol in ("registers", "accumulators")]
)
