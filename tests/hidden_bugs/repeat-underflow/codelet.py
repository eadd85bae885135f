"""A pipelined loop that guards against a length of 0, but whose count underflows at 1."""

from ipusim import Codelet, Entry, Input, Output

STATE = {"x": Input("float32", align=8), "y": Output("float32", "ONE_PTR", align=8)}


def generate(draw):
    return {"x": draw.array("float32", draw.size("n", 0, 1000))}


codelet = Codelet(Entry("double", STATE, generate, lambda x: x + x))
