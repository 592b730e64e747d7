"""The manual's examples run, and the manual builds."""

import subprocess
import sys
from pathlib import Path

import pytest
from pages import BLOCK, JOBS, ROOT, run_page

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
    names = run_page(page)
    if page.stem in JOBS:
        assert Path(f"{page.stem}.png").exists() and names.get("error_db", -99) < -17


def test_the_manual_builds(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "-q", "--strict", "-d", tmp_path], cwd=ROOT, check=True
    )
    assert "The fewest measurements that meet the target" in (tmp_path / "api" / "index.html").read_text(
        "utf-8"
    )
