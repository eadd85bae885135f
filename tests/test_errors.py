import pytest

from ipusim.errors import did_you_mean

KNOWN = ["f32oox", "f32min", "mov", "setzi", "$aq1", ".worker", ".Lbar", "x"]


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("mvo", "mov"),
        ("stezi", "setzi"),
        ("SETZI", "setzi"),
        ("xx", "x"),
        ("stz", "setzi"),
    ],
)
def test_a_slip_gets_the_name_that_was_meant(name, nearest):
    assert did_you_mean(name, KNOWN) == f"; did you mean '{nearest}'?"


@pytest.mark.parametrize("name", ["foo", "f32div", "$qq", ".word", ".Lfoo", "y", ""])
def test_another_name_gets_no_offer(name):
    assert did_you_mean(name, KNOWN) == ""
