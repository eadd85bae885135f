"""Column reductions of ragged lists: PopLibs' Reduce and ScaledReduce, for half and float."""

import itertools

import attrs
import numpy as np

from ipusim import Approx, Codelet, Entry, InOut, Input, Output, summation_bound

TYPES = {"half": np.dtype("float16"), "float": np.dtype("float32")}
SUMS = ("Add", "SquareAdd")
LONGEST_PARTIAL = 2**14 - 1
MANY_ROWS = 50  # from here on, cases keep to values that fold without rounding
SMALLEST_FLOAT = float(np.finfo("float32").smallest_normal)
LARGEST_HALF = 65504.0

# The reference. The rows may be folded in any order, so it first finds the least and the greatest
# result that some order could give. What follows is fixed and monotonic, and is applied to both.


def sum_range(terms):
    """For each column of `terms`, added as floats."""
    magnitude = abs(terms).sum(axis=0)
    error = summation_bound(len(terms), magnitude, "float32")
    # Whole numbers that stay small are added exactly. That keeps long cases sharp.
    error[(terms == terms.round()).all(axis=0) & (magnitude <= 2**24)] = 0
    total = terms.sum(axis=0)
    return total - error, total + error


def product_range(factors, dtype):
    """For each column of `factors`, multiplied in `dtype`."""
    info, sizes = np.finfo(dtype), abs(factors)
    # Only a factor that is no power of two can cause a rounding, and the first one does not.
    roundings = np.maximum((np.frexp(sizes)[0] > 0.5).sum(axis=0) - 1, 0)
    drift = np.expm1(roundings * np.log1p(float(info.eps) / 2))
    product = factors.prod(axis=0)
    # If some order overflows or underflows on the way, little can be said.
    highest = sizes.prod(axis=0, where=sizes > 1) * (1 + drift)
    lowest = sizes.prod(axis=0, where=(sizes > 0) & (sizes < 1)) * (1 - drift)
    safe = (highest <= float(info.max)) & (lowest >= float(info.smallest_normal))
    error = np.where(safe | (len(factors) < 2), abs(product) * drift, np.inf)
    return product - error, product + error


def rounded(x, dtype):
    """As the tile rounds a result: to a float, without denormals; and a half saturates."""
    x = x.astype("float32")
    x[abs(x) < SMALLEST_FLOAT] = 0
    if dtype == np.float16:
        x = x.clip(-LARGEST_HALF, LARGEST_HALF).astype(dtype)
    return x.astype("float64")


def extreme_of(dtype):
    """What min starts from, and max from the negative of."""
    return LARGEST_HALF if dtype == np.float16 else np.inf


def fold_range(op, rows):
    exact = rounded(rows, "float32")
    if op == "Add":
        return sum_range(exact)
    if op == "SquareAdd":
        return sum_range(rounded(exact**2, "float32"))
    if op == "Mul":
        return product_range(exact, rows.dtype)
    limit = extreme_of(rows.dtype)
    extreme = exact.max(0, initial=-limit) if op == "Max" else exact.min(0, initial=limit)
    return extreme, extreme


@attrs.frozen
class Reduction:
    """One vertex: the arguments of the C++ template, and whether it is the scaled one."""

    op: str
    partials: str
    out: str
    update: bool
    scaled: bool
    scalar: bool  # every region is one element

    @property
    def symbol(self):
        vertex = "ScaledReduce" if self.scaled else "Reduce"
        shape = "SCALAR___OUTPUT___REGIONS" if self.scalar else "DEFAULT"
        return (
            f"__runCodelet_popops__{vertex}___popops__Reduce{self.op}_{self.partials}_{self.out}_"
            f"{str(self.update).lower()}_popops__ReductionSpecialisation__{shape}"
        )

    @property
    def name(self):
        options = [word for word in ("update", "scaled", "scalar") if getattr(self, word)]
        return "_".join([self.op.lower(), self.partials, self.out, *options])

    @property
    def state(self):
        out = InOut if self.update else Output
        state = {
            "out": out(TYPES[self.out], "COMPACT_DELTAN", align=4 if self.scalar else 8),
            "numPartials": Input("uint16", "COMPACT_PTR", align=4),
            "partials": Input(TYPES[self.partials], "COMPACT_DELTAN", align=8),
        }
        return state | {"k": Input("float32", "COMPACT_PTR", align=4)} if self.scaled else state

    def reference(self, out, numPartials, partials, k=1.0):  # noqa: N803 (the fields' names)
        remaining = iter(partials)
        none = np.zeros(0, TYPES[self.partials])
        results = []
        for old, count in zip(out, numPartials, strict=True):
            elements = np.concatenate([none, *itertools.islice(remaining, count)], axis=None)
            rows = elements.reshape(elements.size // max(old.size, 1), old.size)
            results.append(self.region(rows, old.ravel(), np.asarray(k).item()))
        return results

    def region(self, rows, old, scale):
        ends = np.array(fold_range(self.op, rows))
        anything = np.isinf(ends).any(axis=0) & (ends[0] != ends[1])
        ends = rounded(ends * scale, old.dtype)
        if self.update:
            ends = rounded(ends + old, old.dtype)
        within = np.where(ends[0] == ends[1], 0, abs(ends[1] - ends[0]) / 2)
        return Approx(ends.mean(axis=0), within=np.where(anything, np.inf, within))

    # The cases. PopLibs' assembly takes no empty region or partial, and no region without partials,
    # so that these leave them out, and serve for it too.

    def shapes(self, draw):
        """For each region: its length, and the number of rows in each of its partials."""
        many = draw.chance(0.01)  # so that their number may not fit one byte
        most_regions, longest, most_partials = (260, 5, 1) if many else (4, 24, 4)
        regions = draw.size("regions", 0, most_regions, special=[256, 257])
        if 0 < regions <= 4 and draw.chance(0.4 if draw.arch == "ipu1" else 0.03):
            # One has a partial with more rows than ipu1's rpt can count.
            length = 1 if self.scalar else draw.choice([2, 3])
            yield length, [draw.choice([4096, 4097, LONGEST_PARTIAL // length]), 2]
            regions -= 1
        for _ in range(regions):
            length = 1 if self.scalar else draw.size("length", 1, longest, special=[6, 7, 8])
            count = draw.size("partials", 1, most_partials)
            yield length, [draw.size("rows", 1, 6) for _ in range(count)]

    def generate(self, draw):
        # Only wild values can overflow, which under a strict $FP_CTL would be a fault.
        wild = not draw.fp_control and draw.chance(0.4)
        lengths, counts, partials = [], [], []
        for length, rows in self.shapes(draw):
            elements = self.elements(draw, sum(rows), length, wild)
            partials += [part.ravel() for part in np.split(elements, np.cumsum(rows)[:-1])]
            lengths.append(length)
            counts.append(len(rows))
        limit = 1e30 if wild else 1000
        old = draw.array(TYPES[self.out], sum(lengths), -limit, limit)
        out = np.split(old, np.cumsum(lengths))[:-1]
        case = {"out": out, "numPartials": counts, "partials": partials}
        if self.scaled:
            case["k"] = draw.array("float32", 1, -2, 2, special=[1e-3, 1e-6])
        return case

    def elements(self, draw, rows, length, wild):
        """Values for which the order of folding matters little, so that a small error shows."""
        dtype, shape = TYPES[self.partials], (rows, length)
        if self.op == "Mul":  # near enough to 1 that no order leaves the normal numbers
            spread = 2 ** min(2, -np.finfo(dtype).minexp / (rows + 1)) if rows < MANY_ROWS else 1
            sizes = draw.array(dtype, shape, 1 / spread, spread)
            return np.where(draw.array("bool", shape), -sizes, sizes)
        if self.op in SUMS and rows >= MANY_ROWS:
            limit = 8 if wild else 1
            return draw.array("int8", shape, -limit, limit).astype(dtype)
        if self.op in SUMS:
            limit = 1e15 if wild else 16
            return draw.array(dtype, shape, -limit, limit)
        if not wild:
            return draw.array(dtype, shape, -30000, 30000)
        limit = extreme_of(dtype)
        elements = draw.array(dtype, shape, special=[limit, -limit])
        if draw.chance():  # only such a column shows what the fold started from
            elements[:, -1] = -limit if self.op == "Max" else limit
        return elements

    @property
    def example(self):
        if self.scalar:
            out, partials = [[10], [20]], [[1, 2, 3], [4], [5, 6]]
        else:
            out = [[10, 20], [30, 40, 50, 60, 70]]
            partials = [[1, 2, 3, 4], [5, 6], [1, 2, 3, 4, 5, 5, 4, 3, 2, 1]]
        case = {"out": out, "numPartials": [2, 1], "partials": partials}
        return case | {"k": [0.5]} if self.scaled else case

    def entry(self):
        return Entry(
            self.symbol,
            self.state,
            self.generate,
            self.reference,
            example=self.example,
            name=self.name,
        )


BOTH = (False, True)
KINDS = [
    *itertools.product(SUMS, TYPES, TYPES, BOTH),
    *((op, name, name, False) for op in ("Mul", "Max", "Min") for name in TYPES),
]

codelet = Codelet(
    Reduction(*kind, scaled, scalar).entry() for kind in KINDS for scaled in BOTH for scalar in BOTH
)
