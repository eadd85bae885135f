"""An odd-length output, after which the wrong half of the last word is put back."""

from ipusim import Codelet, Entry, Input, Output

STATE = {"x": Input("float16", align=4), "y": Output("float16", "ONE_PTR", align=4)}


def generate(draw):
    return {"x": draw.array("float16", draw.size("n", 0, 100))}


codelet = Codelet(Entry("copy", STATE, generate, lambda x: x))
