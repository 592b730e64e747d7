"""The manual's examples run, and the manual builds."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sparsecast.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"```(python|bash)\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            with pytest.raises(SystemExit) as caught:
                main(shlex.split(line)[1:])
            assert caught.value.code == 0, line


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_recovers_its_signal(script):
    assert runpy.run_path(script)["error_db"] < -18


def test_the_manual_builds(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "-q", "--strict", "-d", tmp_path], cwd=ROOT, check=True
    )
    assert "The fewest measurements that meet the target" in (tmp_path / "api" / "index.html").read_text(
        "utf-8"
    )
