import pytest

from ipusim.isa.encoding import decode
from ipusim.isa.syntax import format_form, format_instruction


@pytest.mark.parametrize(
    ("word", "text"),
    [
        (0x2200002A, "add $m0, $m0, 42"),
        (0x2000002A, "addz $m0, $m0, 42"),
        (0x20008000, "add $m0, $m0, 0x8000"),
        (0x19E00000, "nop"),
        (0x9AD00000, "fnop"),
        (0x42219000, "mov $m1, $m2"),
        (0x4221C000, "or $m1, $m2, 0"),
        (0x44F0F311, "zero $m1"),
        (0x5820EE01, "mov $a0:1, $a2:3"),
        (0x5CFE214F, "st64step $a4:5, $mzero, $m2+=, -2"),
        (0x58F82303, "f32v2mul $a0:1, $a15:B, $a2:3"),
        (0x51108001, "uput $FP_CLR, $a1"),
        (0x41000001, "get $m0, 1"),
        (0x40813001, "bri 0x13001"),
    ],
)
def test_spelling(word, text):
    assert format_instruction(decode(word)) == text


def test_a_target_is_named_by_its_byte_address():
    assert format_instruction(decode(0x40813001), {0x4C004: "loop"}.get) == "bri loop"


def test_a_control_register_is_named_for_its_context():
    assert format_instruction(decode(0x41000001), supervisor=False) == "get $m0, $WSR"
    assert format_instruction(decode(0x41000001), supervisor=True) == "get $m0, $SSR"


def test_a_form_has_placeholders():
    assert format_form(decode(0x5CFE214F).form) == "st64step $aN:N+1, $mN, $mN+=, s8"
