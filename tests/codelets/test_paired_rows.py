import pytest

from tests.support.user import ipusim, ipusim_json


def settings(**values):
    return [word for name, value in values.items() for word in ("-D", f"{name}={value}")]


def test_check_passes_and_reaches_everything():
    report = ipusim_json("check", "paired-rows", "--cases", 30)
    assert report["architectures"] == ["ipu1", "ipu2", "ipu21"]
    assert report["coverage"]["gaps"] == []


def test_the_example_by_hand():
    """Lane l holds l on the left, for 50 rows, and l / 4 on the right, for 10."""
    outputs = ipusim_json("run", "paired-rows")["outputs"]
    assert outputs["left_sums"] == [200 * lane for lane in range(32)]
    assert outputs["right_sums"] == [10 * lane for lane in range(32)]


@pytest.mark.parametrize(
    ("left", "right"), [((0, 32), (4, 1)), ((1, 2), (3, 7)), ((2, 3), (4, 64)), ((1, 1), (0, 5))]
)
def test_every_setting_gives_the_bits_of_the_reference(left, right):
    options = settings(
        LEFT_LOOKAHEAD=left[0], LEFT_UNROLL=left[1], RIGHT_LOOKAHEAD=right[0], RIGHT_UNROLL=right[1]
    )
    ipusim("check", "paired-rows", "--arch", "ipu2", "--cases", 30, *options)


def test_a_lookahead_halves_the_cycles():
    def cycles(lookahead):
        options = settings(LEFT_LOOKAHEAD=lookahead, RIGHT_LOOKAHEAD=lookahead)
        rows = ["--set", "left_rows=64", "--set", "right_rows=64"]
        return ipusim_json("run", "paired-rows", *rows, *options)["cycles"]

    assert 1.9 < cycles(0) / cycles(1) < 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"LEFT_LOOKAHEAD": 5}, "error: LEFT_LOOKAHEAD is 5, but the registers"),
        ({"RIGHT_LOOKAHEAD": -1}, "error: RIGHT_LOOKAHEAD is -1, but the registers"),
        ({"LEFT_UNROLL": 0}, "error: LEFT_UNROLL is 0, but the body of an rpt"),
        ({"RIGHT_UNROLL": 33}, "error: RIGHT_UNROLL is 33, but the body of an rpt"),
    ],
)
def test_a_setting_that_does_not_fit_is_an_error(setting, message):
    assert message in ipusim("run", "paired-rows", *settings(**setting), status=1)
