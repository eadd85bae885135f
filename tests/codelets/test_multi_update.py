import shutil

import numpy as np
import pytest

from ipusim.files import bundled
from tests.support.user import edited, ipusim, ipusim_json

INF, NAN = float("inf"), float("nan")


def check(*options):
    return ipusim_json("check", "multi-update", *options)


def test_check_passes_and_reaches_every_instruction_and_direction():
    report = check()
    assert report["architectures"] == ["ipu1", "ipu2", "ipu21"]
    assert len(report["entries"]) == 7
    assert report["coverage"]["gaps"] == []


def test_ordinary_data_raises_no_exception():
    assert check("--fp-control", "strict", "--arch", "ipu2", "--cases", 30)["passed"]


def test_poplibs_passes_unmodified_and_is_never_much_faster(shared):
    """--against holds both versions to the reference, and to having no finding."""
    report = check("--against", shared / "seeds" / "MultiUpdateOp.S", "--cases", 60)
    assert len(report["entries"]) == 7
    for entry in report["entries"]:
        assert entry["against"]["worst"]["ratio"] <= 1.1, entry


def run(tmp_path, entry, dtype, table, slices, offsets, scale=None):
    """Update one row for each worker. The run also fails if the reference disagrees."""
    np.save(tmp_path / "baseT.npy", np.array(table, dtype))
    np.save(tmp_path / "subT.npy", np.array(slices, dtype))
    values = {
        "baseT": tmp_path / "baseT.npy",
        "subT": tmp_path / "subT.npy",
        "offsets": offsets,
        "regionSize": len(table[0]),
        "baseOffset": 0,
        "numBaseElements": len(table),
    } | ({} if scale is None else {"scale": scale})
    options = [word for name, value in values.items() for word in ("--set", f"{name}={value}")]
    return ipusim_json("run", "multi-update", "--entry", entry, *options)


@pytest.mark.parametrize(
    ("entry", "scale", "row", "slices", "expected"),
    [
        # Each 1 is lost to a tie, unless both are applied before the 2048: last index first.
        ("add-half-half", 1, [0, 0], [[2048, 1], [1, 1], [1, 2048]], [2050, 2048]),
        ("add-half-half", 2, [60000, -60000, 1], [[60000, -60000, INF]], [65504, -65504, NAN]),
        # This scale is 1 as a half, which would leave 0.
        ("add-half-float", 1 + 2**-12, [-1024], [[1024]], [0.25]),
        ("add-half-float", 0.3, [-0.0, -0.0, 0], [[-0.0, 0, -0.0]], [-0.0, 0, 0]),
        # The product, 1 + 2^-11 + 2^-24, is rounded before the sum.
        ("add-float-float", 1 + 2**-12, [-1], [[1 + 2**-12]], [2**-11]),
        (
            "mul-float",
            None,
            [2**-100, -(2**-130), 2**100],
            [[2**-30, 2**30, 2**30]],
            [0, -0.0, INF],
        ),
        ("mul-half", None, [2**-14, 256, INF], [[2**-10, 256, 1]], [2**-24, 65504, NAN]),
        ("max-float", None, [NAN, 1, -0.0, 0], [[2, NAN, 0, -0.0]], [2, 1, 0, 0]),
        ("max-half", None, [-INF, NAN, 1], [[-INF, NAN, INF]], [-INF, NAN, INF]),
    ],
)
def test_arithmetic_worked_by_hand(tmp_path, entry, scale, row, slices, expected):
    dtype = "float16" if "half" in entry else "float32"
    table, slices = np.tile([row], 4), np.tile(slices, 4)
    outputs = run(tmp_path, entry, dtype, table, slices, [0] * len(slices), scale)["outputs"]
    got, wanted = np.array(outputs["baseT"][0], dtype), np.tile(np.array(expected, dtype), 4)
    assert list(map(str, got)) == list(map(str, wanted))  # which tells -0 from 0


@pytest.mark.parametrize(
    ("entry", "dtype", "scale", "issues"),
    [
        ("add-float-float", "float32", 0.3, 3),
        ("max-half", "float16", None, 3),
        ("add-half-half", "float16", 0.3, 3),
        ("add-half-float", "float16", 0.5, 3),
        ("add-half-float", "float16", 0.3, 6),
    ],
)
def test_the_issues_for_each_64_bits_of_a_row(tmp_path, entry, dtype, scale, issues):
    def total(chunks):
        rows = np.ones((1, chunks * 8 // np.dtype(dtype).itemsize))
        return run(tmp_path, entry, dtype, rows, rows, [0], scale)["issues"]

    assert total(116) - total(16) == 100 * issues


@pytest.mark.parametrize(
    ("entry", "file", "right", "wrong"),
    [
        pytest.param(
            "max-float", "scan.h.S", "add $end, $first, $rows", "add $end, $first, 1", id="sorted"
        ),
        pytest.param("mul-half", "scan.h.S", "brneg $rows, 1b", "nop", id="idle workers"),
        pytest.param(
            "add-half-half", "multi_update.S", "zero $base1", "fnop", id="odd number of words"
        ),
        pytest.param(
            "add-float-float",
            "multi_update.S",
            "    ld64 $update, $slices, $index\n",
            "    ld64 $update, $slices, $row\n",
            id="one chunk",
        ),
        pytest.param(
            "add-half-float",
            "multi_update.S",
            "#define EXTRA_FLOAT_DIGITS 13",
            "#define EXTRA_FLOAT_DIGITS 12",
            id="a scale that is nearly a half",
        ),
    ],
)
def test_a_bug_on_one_path_fails_check(tmp_path, entry, file, right, wrong):
    folder = shutil.copytree(bundled("codelets") / "multi-update", tmp_path / "planted")
    text = (folder / file).read_text(encoding="utf-8")
    (folder / file).write_text(edited(text, {right: wrong}), encoding="utf-8")
    options = ["--entry", entry, "--arch", "ipu2", "--save", tmp_path]
    assert "reproduce: " in ipusim("check", folder, *options, status=1)
