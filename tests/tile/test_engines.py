"""The reference engine judges the native one: its handlers, its hot regions and its slices."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipusim.tile.engines import native
from ipusim.tile.results import Result
from tests.support.programs import generate, outcome, usable_forms
from tests.support.tile import fault, run, words

ALL_FORMS = random.Random(0).sample(usable_forms("ipu21"), len(usable_forms("ipu21")))
PROGRAMS = 30


@pytest.fixture(autouse=True, scope="module")
def everything_is_hot():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "HOT", 12)
        yield


def agreed_outcome(seed, forms, arch, checks):
    program = generate(seed, forms, arch)
    expected = outcome(program, seed, "reference", checks)
    assert outcome(program, seed, "native", checks) == expected
    return expected[0]


@pytest.mark.parametrize("part", range(PROGRAMS))
def test_every_form_runs_alike_on_both_engines(part):
    seeds = range(part, 8 * PROGRAMS, PROGRAMS)
    outcomes = (agreed_outcome(seed, ALL_FORMS[part::PROGRAMS], "ipu21", True) for seed in seeds)
    # A program that faults may not have reached all of its forms.
    assert any(isinstance(result, Result) for result in outcomes)


@settings(max_examples=settings().max_examples // 5)
@given(st.integers(0, 2**32), st.sampled_from(["ipu1", "ipu2", "ipu21"]), st.booleans(), st.data())
def test_generated_programs(seed, arch, checks, data):
    forms = data.draw(st.lists(st.sampled_from(usable_forms(arch)), min_size=1, max_size=10))
    agreed_outcome(seed, forms, arch, checks)


def test_a_hot_loop_faults_and_finds_at_the_exact_pass():
    loop = """ld32 $m0, $mvertex_base, 0; setzi $m1, {}
        REPEAT $m1
        {{ ld32step $a0, $mzero, $m0+=, 1; fnop }}
        {{ nop; f32add $a1, $a0, $a0 }}
        END_REPEAT"""
    x = np.ones(100, np.float32), {"address": 0xE8000 - 440}
    (finding,) = run(loop.format(103), x=x).result.findings
    assert (finding.count, finding.cycle) == (3, 6 * (3 + 2 * 100 + 1))
    assert fault(loop.format(200), x=x).cycle == 6 * (3 + 2 * 110)


def test_the_cycle_limit_is_exact_in_a_hot_loop():
    error = fault("zero $m0\n1: add $m0, $m0, 1\nadd $m0, $m0, 1\nbri 1b", max_cycles=6 * 3002)
    assert error.site.location.line == 5


def test_code_that_a_program_rewrites_is_run_as_it_now_stands():
    outcome = run(
        """zero $m0; setzi $m3, 1
        2: setzi $m1, 99; call $lr, far
        ldconst $m2, 0x22000064; setzi $m1, far; st32 $m2, $m1, 0  // add $m0, $m0, 100
        brnzdec $m3, 2b
        st32 $m0, $mvertex_base, 0; exitz $mzero
        .space 20000
        far: add $m0, $m0, 1; brnzdec $m1, far; br $lr""",
        options={"checks": False},
        x=words(0),
    )
    assert outcome["m0"] == 100 + 100 * 100
