"""A test for separate banks that forgets that the load runs ahead of the store."""

from ipusim import Codelet, Entry, Input, Output

STATE = {"x": Input("uint64"), "y": Output("uint64", "ONE_PTR")}


def generate(draw):
    return {"x": draw.array("uint64", draw.size("n", 0, 200))}


codelet = Codelet(Entry("copy", STATE, generate, lambda x: x, workers=6))
