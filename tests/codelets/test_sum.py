import numpy as np
import pytest

from tests.support.user import ipusim, ipusim_json


def test_the_example_adds_0_to_1023():
    assert "523776" in ipusim("run", "sum")


def test_check_passes_and_reaches_everything():
    report = ipusim_json("check", "sum", "--cases", 100)
    assert report["architectures"] == ["ipu1", "ipu2", "ipu21"]
    assert report["coverage"]["gaps"] == []


@pytest.mark.parametrize("length", [6 * 4095, 6 * 4095 + 1, 50_000])
def test_a_share_may_be_longer_than_one_rpt_counts_on_ipu1(tmp_path, length):
    np.save(tmp_path / "values.npy", np.arange(length, dtype="int32"))
    run = ipusim_json("run", "sum", "--arch", "ipu1", "--set", f"values={tmp_path}/values.npy")
    assert run["outputs"]["total"] == length * (length - 1) // 2
