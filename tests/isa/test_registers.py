import pytest

from ipusim.isa.arch import IPU1, IPU2, IPU21
from ipusim.isa.csrs import CSRS, csr_at
from ipusim.isa.registers import register_named


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("m15", "m15"),
        ("sp", "m11"),
        ("azeros", "a14:15"),
        ("lr:11", "m10:11"),
        ("a4:7", "a4:7"),
        ("ap3", "a6:7"),
        ("ap9", "a14:15"),
        ("aq1", "a4:7"),
        ("aq15", "a12:15"),
    ],
)
def test_register_names(name, plain):
    assert str(register_named(name)) == plain


@pytest.mark.parametrize("name", ["m16", "M0", "m01", "a1:0", "a1:1", "a14:16", "a0:", "ap0:3", ""])
def test_what_is_no_register(name):
    assert register_named(name) is None


def test_a_run_is_aligned_to_its_length():
    assert register_named("a4:7").aligned
    assert not register_named("a2:5").aligned


def test_an_index_names_a_register_by_space_and_context():
    assert csr_at("lower", 2, IPU2, supervisor=False).name == "VERTEX_BASE"
    assert csr_at("lower", 2, IPU2, supervisor=True).name == "CR"
    assert csr_at("upper", 2, IPU2, supervisor=False).name == "FP_CTL"
    assert csr_at("upper", 2, IPU2, supervisor=True) is None


def test_later_architectures_have_more_control_registers():
    assert csr_at("upper", 10, IPU2, supervisor=False) is None
    assert csr_at("upper", 10, IPU21, supervisor=False).name == "FP_SCL"
    assert CSRS["CWEI_7_3"].exists(IPU1, supervisor=True)
    assert not CSRS["CWEI_8_0"].exists(IPU1, supervisor=True)
    assert CSRS["CWEI_15_3"].index == 63
