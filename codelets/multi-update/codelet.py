"""Combine rows of slices into the rows of a table that their indices name, as PopLibs does.

Row i of subT updates row `offsets[i] - baseOffset` of baseT, if there is such a row. Rows are
applied from the last to the first, and each result is rounded before the next is applied.
"""

import numpy as np

from ipusim import Codelet, Entry, InOut, Input, Scalar

WORKERS = 6
TYPES = {"float": np.dtype("float32"), "half": np.dtype("float16")}

# Fields of $FP_CTL
TRAPS = 0b111
NAN_ON_OVERFLOW = 1 << 20


def state(dtype, scale_type):
    fields = {
        "offsets": Input("uint32", "SPAN"),
        "subT": Input(dtype, "ONE_PTR", align=8),
        "baseT": InOut(dtype, "COMPACT_PTR", align=8),
        "regionSize": Scalar("uint16"),  # elements in a row: a whole number of words
        "indicesAreSorted": Scalar("bool"),
        "baseOffset": Scalar("uint32"),
        "numBaseElements": Scalar("uint32"),  # rows in baseT
        "maxElementsPerWorker": Scalar("uint32"),  # rows for each worker, enough to cover them all
    }
    return fields | ({"scale": Input(TYPES[scale_type], "ONE_PTR")} if scale_type else {})


# The tile's arithmetic, in NumPy's float32. That holds the product of two halves exactly.


def flushed(x):
    """The tile reads and writes float denormals as zeros."""
    return np.where(abs(x) < np.finfo("float32").smallest_normal, np.copysign(0, x), x)


def widened(x):
    return flushed(x.astype("float32"))


def narrowed(x, dtype, fp_control):
    """A half is never infinite: it saturates on overflow, and a float infinity becomes NaN."""
    if dtype == "float32":
        return flushed(x)
    half = x.astype(dtype)
    overflow = np.nan if fp_control & NAN_ON_OVERFLOW else np.copysign(np.finfo(dtype).max, half)
    return np.where(np.isfinite(x), np.where(np.isinf(half), overflow, half), np.nan)


def is_signalling(x):
    quiet_bit = 1 << np.finfo(x.dtype).nmant - 1
    return np.isnan(x) & (x.view(f"u{x.itemsize}") & quiet_bit == 0)


def add(base, update, scale, fp_control):
    product = flushed(widened(scale) * widened(update))
    return narrowed(widened(base) + product, base.dtype, fp_control)


def multiply(base, update, scale, fp_control):
    return narrowed(widened(base) * widened(update), base.dtype, fp_control)


def maximum(base, update, scale, fp_control):
    """A quiet NaN loses to any number, and -0 loses to 0."""
    old, new = widened(base), widened(update)
    replaced = (new > old) | np.isnan(old) | (new == old) & np.signbit(old)
    invalid = is_signalling(base) | is_signalling(update)
    return np.where(invalid, np.nan, np.where(replaced, new, old))


OPERATIONS = {"ADD": add, "MAX": maximum, "MUL": multiply}


# Cases


def oddities(dtype):
    """What NumPy and the tile disagree on: infinities, both kinds of NaN, float denormals."""
    infinity = dtype.type(np.inf)
    signalling = (infinity.view(f"u{dtype.itemsize}") + 1).view(dtype)
    denormal = np.finfo(dtype).smallest_normal / 2
    return [infinity, -infinity, dtype.type(np.nan), signalling, denormal, -denormal]


def draw_numbers(draw, dtype, shape, extreme):
    if extreme:
        return draw.array(dtype, shape, special=oddities(dtype))
    return draw.array(dtype, shape, -1, 1)  # no run of sums or products overflows


def draw_scale(draw, dtype, extreme):
    scale = draw_numbers(draw, dtype, (), extreme)
    if dtype == "float32" and draw.chance():
        # As many digits as a half has, or one more; at an end of a half's range, or far outside.
        digits = draw.choice([11, 11, 12])
        significand = draw.integer(1 << digits - 1, (1 << digits) - 1) | 1
        exponent = draw.choice([-1, -14, -15, 15, 16, -110, 110] if extreme else [-1, -14, -15])
        return np.ldexp(significand * draw.choice([1, -1]), exponent + 1 - digits)
    return scale


def draw_offsets(draw, count, first, rows, is_sorted):
    """Mostly rows of the table, but at times its neighbours, or mostly rows far from it."""
    reach = draw.choice([0, 0, 2, 3 * rows])
    outside = [first + rows, max(first - 1, 0), 0, 2**31 - 1]
    if not is_sorted:  # a search may compare by the sign of a difference
        outside += [2**31 + first, 2**32 - 1]
    low, high = max(first - reach, 0), first + max(rows - 1, 0) + reach
    offsets = draw.array("uint32", count, low, high, special=outside)
    return np.sort(offsets) if is_sorted else offsets


def draw_shape(draw, per_word):
    """The elements in a row, the rows in the table, and the number of indices."""

    def draw_columns(most_words, special_words):
        special = [words * per_word for words in special_words]
        return draw.size("columns", per_word, most_words * per_word, step=per_word, special=special)

    # As many words as one rpt can count on ipu1; elsewhere, enough to set regionSize's top bit.
    longest = 4096 if draw.arch == "ipu1" else (1 << 15) // per_word
    short = 40, [1, 2, 2, 3, 4, 6]
    columns = draw_columns(longest, [longest]) if draw.chance(0.15) else draw_columns(*short)
    room = max(10_000 // columns, 1)
    rows = draw.size("rows", 0, min(40, room), special=[1, 5, 6, 7, 13])
    count = draw.size("indices", 0, min(60, room), special=[1, 8, 12, 17])
    if max(rows, count) > room:  # --size has pinned it
        columns = draw_columns(*short)
    return columns, rows, count


def generator(dtype, scale_type):
    def generate(draw):
        columns, rows, count = draw_shape(draw, 4 // dtype.itemsize)
        is_sorted = draw.choice([0, 1], "sorted")
        extreme = draw.choice([0] if draw.fp_control & TRAPS else [0, 1], "extreme")
        first = draw.choice([0, 5, 70_000, 2**31 - 1000])
        values = {
            "offsets": draw_offsets(draw, count, first, rows, is_sorted),
            "subT": draw_numbers(draw, dtype, (count, columns), extreme),
            "baseT": draw_numbers(draw, dtype, (rows, columns), extreme),
            "regionSize": columns,
            "indicesAreSorted": is_sorted,
            "baseOffset": first,
            "numBaseElements": rows,
            "maxElementsPerWorker": -(-rows // WORKERS) + draw.choice([0, 0, 1, rows]),
        }
        if scale_type:
            values["scale"] = draw_scale(draw, TYPES[scale_type], extreme)
        return values

    return generate


def example(scale_type):
    """Row 11 is updated twice, row 13 not at all, and the table has no row 99."""
    values = {
        "offsets": [11, 15, 10, 99, 12, 11, 14],
        "subT": np.repeat(np.arange(1, 8), 8).reshape(7, 8),
        "baseT": np.tile(np.arange(8), (6, 1)),
        "regionSize": 8,
        "indicesAreSorted": False,
        "baseOffset": 10,
        "numBaseElements": 6,
        "maxElementsPerWorker": 1,
    }
    return values | ({"scale": 0.5} if scale_type else {})


def entry(operation, data_type, scale_type=None):
    def reference(offsets, subT, baseT, regionSize, baseOffset, fp_control, scale=None):  # noqa: N803
        table, slices = baseT.reshape(-1, regionSize), subT.reshape(-1, regionSize)
        rows = offsets.astype("int64") - int(baseOffset)
        for index in np.flatnonzero((rows >= 0) & (rows < len(table)))[::-1]:
            row = rows[index]
            table[row] = OPERATIONS[operation](table[row], slices[index], scale, fp_control)
        return table

    types = [data_type, scale_type] if scale_type else [data_type]
    vertex = "ScaledMultiUpdateOp" if scale_type else "MultiUpdateOp"
    return Entry(
        f"__runCodelet_popops__{vertex}___{'_'.join(types)}_false_popops__Operation__{operation}",
        state(TYPES[data_type], scale_type),
        generator(TYPES[data_type], scale_type),
        reference,
        workers=WORKERS,
        example=example(scale_type),
        name="-".join([operation.lower(), *types]),
    )


codelet = Codelet(
    [
        entry("ADD", "float", "float"),
        entry("ADD", "half", "half"),
        entry("ADD", "half", "float"),
        *(entry(operation, data_type) for operation in ("MAX", "MUL") for data_type in TYPES),
    ]
)
