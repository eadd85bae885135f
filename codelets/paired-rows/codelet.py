"""Sum the counted rows of two float arrays, lane by lane, with a pipeline set at assembly time."""

import numpy as np

from ipusim import Codelet, Entry, Input, Output, Scalar

ROWS, LANES, PLACES = SHAPE = (64, 32, 4)

STATE = {
    "left": Input("float32", "ONE_PTR"),
    "left_rows": Scalar("uint32"),
    "left_sums": Output("float32", "ONE_PTR"),
    "right": Input("float32", "ONE_PTR"),
    "right_rows": Scalar("uint32"),
    "right_sums": Output("float32", "ONE_PTR"),
}


def generate(draw):
    largest = 1e36  # 256 of which do not overflow
    return {
        "left": draw.array("float32", SHAPE, -largest, largest),
        "left_rows": draw.size("left_rows", 0, ROWS),
        "right": draw.array("float32", SHAPE, -largest, largest),
        "right_rows": draw.size("right_rows", 0, ROWS),
    }


def add(x, y):
    """As the tile adds floats: a denormal sum becomes zero."""
    total = x + y
    return np.where(abs(total) < np.finfo("float32").smallest_normal, np.copysign(0, total), total)


def lane_sums(values, rows):
    """Exact to the bit: a sum down the rows for each of the four places, and then those."""
    sums = np.zeros((LANES, PLACES), "float32")
    for row in values.reshape(SHAPE)[:rows]:
        sums = add(sums, row)
    pairs = add(sums[:, :2], sums[:, 2:])
    return add(pairs[:, 0], pairs[:, 1])


def reference(left, left_rows, right, right_rows):
    return {"left_sums": lane_sums(left, left_rows), "right_sums": lane_sums(right, right_rows)}


lane_numbers = np.broadcast_to(np.arange(LANES)[:, None], SHAPE)
example = {"left": lane_numbers, "left_rows": 50, "right": lane_numbers / 4, "right_rows": 10}

codelet = Codelet(
    Entry("paired_rows", STATE, generate, reference, workers=6, example=example),
    fp_control="strict",
)
