"""Instructions to test with."""

from hypothesis import strategies as st

from ipusim.isa.forms import Instruction
from ipusim.isa.table import FORMS


def instructions_of(form):
    fields = (st.integers(0, len(operand.values) - 1) for operand in form.operands)
    return st.tuples(*fields).map(lambda picks: pick(form, picks))


def pick(form, indices):
    values = (o.values[index] for o, index in zip(form.operands, indices, strict=True))
    return Instruction(form, tuple(values))


def samples(form, random, count):
    """Instructions of a form: the least operands, the greatest, and `count` at random."""
    yield pick(form, [0] * len(form.operands))
    yield pick(form, [-1] * len(form.operands))
    for _ in range(count):
        yield pick(form, [random.randrange(len(o.values)) for o in form.operands])


instructions = st.sampled_from(FORMS).flatmap(instructions_of)
