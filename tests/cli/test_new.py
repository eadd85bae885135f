import itertools
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from ipusim.cli.main import main
from tests.support.user import ipusim, ipusim_json
from tests.test_docs import BLOCK


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_codelet_passes_with_every_instruction_covered():
    assert "ipusim check deep/vadd" in ipusim("new", "deep/vadd")
    report = ipusim_json("check", "deep/vadd", "--cases", "90")
    assert report["passed"]
    assert report["coverage"]["gaps"] == []


@pytest.mark.parametrize("name", ["2 fast", "é", "length", "kernel.h", "sum", "."])
def test_any_folder_name_will_do(name):
    ipusim("new", name)
    assert ipusim_json("run", name)["outputs"]["y"][:2] == [0.5, 1.5]


@pytest.mark.parametrize("target", ["mine", "mine/codelet.py"])
def test_nothing_is_overwritten(target):
    Path("mine").mkdir()
    Path("mine/codelet.py").write_text("precious")
    assert "already exists" in ipusim("new", target, status=2)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["precious"]


def test_the_tutorial_shows_what_its_commands_print():
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
    ipusim("new", "vadd")
    checked = 0
    for (_, title, text), (language, _, shown) in itertools.pairwise(BLOCK.findall(page)):
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "text":  # it follows the command that prints it
            words = shlex.split(text.splitlines()[-1].removeprefix("$ ipusim"), comments=True)
            typed = "\n".join(re.findall(r"^\(ipusim\) (.*)", shown, re.MULTILINE))
            output = CliRunner().invoke(main, words, input=typed, catch_exceptions=False).output
            printed = [line.split() for line in output.splitlines()] + [["..."]]
            assert [line for line in shown.splitlines() if line.split() not in printed] == []
            checked += 1
    assert checked == page.count("```text")
