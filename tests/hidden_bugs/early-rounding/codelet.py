"""A float scale that is rounded to a half before it is used."""

from ipusim import Codelet, Entry, InOut, Scalar

STATE = {"x": InOut("float16", align=4), "scale": Scalar("float32")}


def generate(draw):
    x = draw.array("float16", draw.size("n", 0, 100, step=2), -100, 100)
    return {"x": x, "scale": draw.array("float32", (), -100, 100)}


codelet = Codelet(Entry("scale_halves", STATE, generate, lambda x, scale: x * scale))
