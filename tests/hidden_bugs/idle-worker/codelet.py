"""A loop that tests at its foot, so that a worker with no share still writes a word."""

import numpy as np

from ipusim import Codelet, Entry, Output, Scalar

STATE = {"words": Output("int32"), "value": Scalar("int32")}


def generate(draw):
    return {"words": np.zeros(draw.size("n", 1, 1000)), "value": draw.array("int32")}


def reference(words, value):
    return np.full_like(words, value)


codelet = Codelet(Entry("fill", STATE, generate, reference, workers=6))
