import pickle
import textwrap
from pathlib import Path

import pytest

from ipusim.assembler.api import assemble
from ipusim.assembler.diagnostics import AssemblyError
from tests.support.assembly import refusal


def test_an_error_is_traced_through_macros_and_includes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("step.h").write_text(
        ".macro STEP reg, n\n\tadd \\reg, \\reg, \\n  // on\n.endm\nSTEP $ptr, FAR\n"
    )
    Path("k.S").write_text('#define ptr m2\n#define FAR 70000\n#include "step.h"\n')
    with pytest.raises(AssemblyError) as raised:
        assemble("k.S")
    expected = """\
        step.h:2:18: error: 70000 does not fit: expected -32768 to 32767 or 0 to 65535
                add \\reg, \\reg, \\n  // on
                                ^~
        step.h:4:1: note: in macro STEP, called here
        STEP $ptr, FAR
        ^
        k.S:3:1: note: in a file included here
        #include "step.h"
        ^
        note: this expands to: add $m2, $m2, 70000
        note: add is written as:
            add $mN, $mN, $mN
            add $mN, $mN, s16
            add $mN, $mN, u16"""
    assert str(raised.value) == textwrap.dedent(expected)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("add $m0, $m0, $a0", 15),
        ("x: { nop ; f32add $a0, $a0, $m0 }", 29),
        ("add $both, $both, 1 + * 2", 23),
        ("  add   $both , WRONG , 1 // add $m0", 17),
        (".long 1, 2, 1 << 40", 13),
        ("brz $m0, 9f", 10),
    ],
)
def test_the_caret_is_in_the_line_as_written(line, column):
    text = refusal(f"#define both m0\n#define WRONG (1 + 2)\n{line}")
    assert text.startswith(f"<text>:3:{column}: error: ")
    assert text.split("\n")[2].index("^") == column - 1


def test_the_underline_stays_within_its_statement():
    text = refusal("#define BIG 256\n{ get $m0, BIG ; get $a0, 1 }")
    assert text.split("\n")[2] == "           ^~~"


def test_several_errors_come_in_one_run_and_none_follows_from_another():
    source = ".align 8\n{ foo ; fnop }\n{ rpt 1, 0 ; fnop }\n{ add $m0 ; fnop }\n.byte 999\nbri 1f"
    places = [line.split(":")[1] for line in refusal(source).split("\n") if "error:" in line]
    assert places == ["2", "4", "5", "6"]


def test_a_line_of_a_macro_is_reported_once():
    assert refusal(".macro m\nfoo\n.endm\n" + "m\n" * 30).count("error:") == 1


def test_the_run_stops_after_twenty_errors():
    text = refusal("foo\n" * 100)
    assert text.count("error:") == 20
    assert text.endswith("stopped after too many errors")


def test_a_character_that_cannot_be_seen_is_named():
    assert "U+00A0 NO-BREAK SPACE" in refusal("add $m0,\N{NO-BREAK SPACE}$m0, 1")
    assert "\x1b" not in refusal("nop \x1b[2J")
