"""Add up 32-bit integers on six workers, under a supervisor."""

import numpy as np

from ipusim import Codelet, Entry, Input, Output, Scratch

WORKERS = 6

STATE = {
    "values": Input("int32", "SPAN"),
    "subtotals": Scratch("int32", "ONE_PTR"),
    "total": Output("int32", "ONE_PTR"),
}


def case(values):
    return {"values": values, "subtotals": np.zeros(WORKERS)}


def generate(draw):
    longest = WORKERS * 4096  # a worker's share is then more than one rpt can count on ipu1
    return case(draw.array("int32", draw.size("n", 0, longest, special=[0, 5, 7, longest])))


def reference(values):
    return {"total": values.sum(dtype="int32")}


codelet = Codelet(Entry("sum", STATE, generate, reference, example=case(np.arange(1024))))
